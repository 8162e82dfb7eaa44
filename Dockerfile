FROM python:3.14-slim AS build
RUN pip install --no-cache-dir 'uv==0.14.*'
ENV UV_PROJECT_ENVIRONMENT=/opt/penchant
WORKDIR /source
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra cluster --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --extra cluster --no-editable

FROM python:3.14-slim
RUN useradd --uid 10001 --create-home penchant && install -d -o penchant -m 700 /data
COPY --from=build /opt/penchant /opt/penchant
ENV PATH=/opt/penchant/bin:$PATH PENCHANT_HOME=/data NUMBA_CACHE_DIR=/data/kernels
USER 10001
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["penchant"]
CMD ["serve", "--host", "0.0.0.0"]
