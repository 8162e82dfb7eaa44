"""Internal ids that this process has looked up, so that the next write need not ask again."""

MOST = 250_000  # for each table


class KnownIds:
    """For the holder of the write lock."""

    def __init__(self) -> None:
        self._epoch, self._by_table = -1, dict[str, dict[str, int]]()

    def forget(self) -> None:
        self._by_table = {}

    def of(self, table: str, epoch: int) -> dict[str, int]:
        """To read, and to add committed ids to."""
        if epoch != self._epoch or len(self._by_table.get(table, ())) > MOST:
            self._epoch = epoch
            self.forget()
        return self._by_table.setdefault(table, {})
