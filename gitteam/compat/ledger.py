"""What became of `gitteam.ledger`."""

from gitteam.compat.old_modules import Names
from gitteam.ledger import guard_cache, local, messages, sync
from gitteam.model import events, names

MODULES = {
    "gitteam.ledger.events": Names(JOIN=events.EventKind.JOIN.value),
    "gitteam.ledger.join": Names(sync, join=sync.join_ledgers),
    "gitteam.ledger.local": Names(HEARD=local.READ_CURSOR),
    "gitteam.ledger.news": Names(
        messages,
        latest_news=messages.latest_message,
        has_unheard_message=messages.has_unread_message,
        take_news=messages.take_messages,
    ),
    "gitteam.ledger.sessions": Names(local),
    "gitteam.ledger.standing": Names(guard_cache, Standing=guard_cache.GuardCache),
    "gitteam.ledger.state": Names(BRANCH=names.LEDGER_BRANCH, REF=names.LEDGER_REF, Event=events.Event),
    "gitteam.ledger.store": Names(REMOTE_KEY=names.REMOTE_KEY),
    "gitteam.ledger.sync": Names(turn=sync.remote_lock),
}
