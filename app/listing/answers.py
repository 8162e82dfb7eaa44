"""The way of every list: rules, a plan, the ranking, the log, and the answer."""

from typing import Any

from app import metrics
from app.listing import cursors, memory
from app.listing.entries import entries_of
from app.listing.order import Wish, take_order
from app.listing.ranking import rank, rank_with_history
from app.listing.subjects import PERSONAL
from app.live.access import Caller
from app.live.service import Service
from penchant import limits, showings


async def answer(service: Service, caller: Caller, wish: Wish) -> dict[str, Any]:
    order = await take_order(service, caller, wish)
    if order.rotation and wish.user is not None:
        order = order._replace(plan=await memory.rotated(service, order, wish.user))
    if order.is_quick:
        ranked = rank(order, order.taste)
    else:
        ranked = await service.aside(rank_with_history, service, caller, order)
    entries = await entries_of(service, order.plan, ranked)

    list_id, model, source = showings.new_id(), order.served.version, ranked.source
    if wish.topic is PERSONAL:
        source = source if model else "popular"
        if caller.is_of_an_app and not (order.arm and order.arm.is_popular):  # That is no fallback.
            metrics.lists(source).inc()
    if caller.is_of_an_app and service.settings.list_log_days:
        memory.log(service.list_log, list_id, order, ranked)
    found = {
        "id": showings.id_as_text(list_id),
        "user": wish.user,
        "model": model,
        "source": source,
    }
    if order.arm:
        found |= {"experiment": order.arm.experiment.name, "variant": order.arm.name}
    shown, cursor = order.shown + ranked.items.tolist(), None
    if ranked.has_more and len(shown) < limits.LIST_LENGTH:
        cursor = cursors.to_cursor(service.access.secret, wish.query, shown)
    return found | {"items": entries, "next": cursor}
