"""What a fetcher is reading, remembered between its requests (KIP-227).

A follower of a thousand partitions, nearly all idle, should not name them all twice a second. In a
session the broker keeps the list: a request carries only what changed, and a response only the
partitions with news. Kafka still reads every partition each time. We also let an idle one sleep
until its log changes, so that it costs nothing at all. A fetch without a session is a session
that is used once.

Mirrors Kafka's FetchSession, FetchSessionCache and FetchManager.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from minikafka.config import BrokerConfig
from minikafka.host import Host
from minikafka.wire.errors import Errors, KafkaError
from minikafka.wire.messages.fetch import FetchRequest, PartitionData
from minikafka.wire.records import MAX_INT32

if TYPE_CHECKING:
    from minikafka.replication.partition import Partition
    from minikafka.replication.purgatory import DelayedFetch

NO_SESSION: Final = 0
INITIAL_EPOCH: Final = 0
FINAL_EPOCH: Final = -1
EVICTION_MS: Final = 120_000
READ_COMMITTED: Final = 1
DEBUGGING_REPLICA_ID: Final = -2
FIRST_VERSION_SERVED_BY_FOLLOWERS: Final = 11
FIRST_VERSION_WITH_TOPIC_IDS: Final = 13


class FetchParams:
    """Who is fetching, and how much it may have."""

    def __init__(
        self, request: FetchRequest, version: int, listener: str, config: BrokerConfig
    ) -> None:
        state = request.replica_state
        self.replica_id = state.replica_id if state else request.replica_id
        self.replica_epoch = state.replica_epoch if state else -1
        self.is_follower = self.replica_id >= 0
        self.leader_only = self.is_follower or (
            version < FIRST_VERSION_SERVED_BY_FOLLOWERS and self.replica_id != DEBUGGING_REPLICA_ID
        )
        self.read_committed = request.isolation_level == READ_COMMITTED and not self.is_follower
        self.max_bytes = max(0, min(request.max_bytes, config.fetch_max_bytes))
        self.min_bytes = min(request.min_bytes, max(self.max_bytes, 1))
        self.max_wait_ms = request.max_wait_ms
        self.client_rack = request.rack_id
        self.listener = listener
        # A follower that serves consumers must learn of a new high watermark at once.
        self.awaits_high_watermark = self.is_follower and config.replica_selector_class is not None


class FetchTarget:
    """One partition of a session. `topic` is a name or, in newer versions, an id."""

    __slots__ = (
        "current_leader_epoch",
        "fetch_offset",
        "index",
        "last_fetched_epoch",
        "last_sent",
        "log_start_offset",
        "max_bytes",
        "partition",
        "session",
        "topic",
    )

    def __init__(self, session: FetchSession, topic: str | bytes, index: int) -> None:
        self.session = session
        self.topic = topic
        self.index = index
        self.partition: Partition | None = None
        self.fetch_offset = self.max_bytes = 0
        self.current_leader_epoch = self.last_fetched_epoch = self.log_start_offset = -1
        # The high watermark, last stable offset and log start offset that the fetcher knows.
        self.last_sent: tuple[int, int, int] | None = None

    def has_new_high_watermark(self, partition: Partition) -> bool:
        return self.last_sent is not None and self.last_sent[0] != partition.log.high_watermark


class FetchSession:
    def __init__(self, session_id: int, uses_topic_ids: bool) -> None:
        self.id = session_id
        self.uses_topic_ids = uses_topic_ids
        self.next_epoch = 1
        self.follower_id = -1
        self.last_used_ms = 0
        self.targets: dict[tuple[str | bytes, int], FetchTarget] = {}
        self.awake: dict[FetchTarget, None] = {}  # In the order in which they will be read.
        self.by_partition: dict[Partition, FetchTarget] = {}
        self.parked: DelayedFetch | None = None

    def cut_short(self) -> None:
        if self.parked:
            self.parked.force_complete()


class FetchSessionCache:
    def __init__(self, host: Host, config: BrokerConfig) -> None:
        self.sessions: dict[int, FetchSession] = {}  # Least recently used first.
        self._sleepers: dict[Partition, dict[FetchTarget, None]] = {}
        self._host = host
        self._config = config

    def open(self, request: FetchRequest, version: int, params: FetchParams) -> FetchSession:
        """The session that a request starts or continues, with the request's changes applied."""
        now_ms = self._host.clock.monotonic_ms()
        uses_ids = version >= FIRST_VERSION_WITH_TOPIC_IDS
        session = self.sessions.get(request.session_id)
        if request.session_epoch in (INITIAL_EPOCH, FINAL_EPOCH):
            if session:
                self.close(session)
            wanted = request.session_epoch == INITIAL_EPOCH and bool(request.topics)
            kept = wanted and self._make_room(params.is_follower, now_ms)
            session = FetchSession(self._new_id() if kept else NO_SESSION, uses_ids)
            session.follower_id = params.replica_id
        elif session is None:
            raise KafkaError(Errors.FETCH_SESSION_ID_NOT_FOUND)
        elif session.next_epoch != request.session_epoch:
            raise KafkaError(Errors.INVALID_FETCH_SESSION_EPOCH)
        elif session.uses_topic_ids != uses_ids:
            raise KafkaError(Errors.FETCH_SESSION_TOPIC_ID_ERROR)
        else:
            session.next_epoch = session.next_epoch % MAX_INT32 + 1
            del self.sessions[session.id]

        self._update(session, request)
        session.last_used_ms = now_ms
        if not session.targets:
            session.id = NO_SESSION
        if session.id != NO_SESSION:
            self.sessions[session.id] = session
        return session

    def _update(self, session: FetchSession, request: FetchRequest) -> None:
        for topic in request.topics:
            name = topic.topic_id if session.uses_topic_ids else topic.topic
            for wanted in topic.partitions:
                target = session.targets.get((name, wanted.partition))
                if target is None:
                    target = FetchTarget(session, name, wanted.partition)
                    session.targets[name, wanted.partition] = target
                    session.awake[target] = None
                elif target not in session.awake:
                    self._wake(target)
                if target.current_leader_epoch != wanted.current_leader_epoch:
                    target.current_leader_epoch, target.last_sent = (
                        wanted.current_leader_epoch,
                        None,
                    )
                target.fetch_offset = wanted.fetch_offset
                target.last_fetched_epoch = wanted.last_fetched_epoch
                target.log_start_offset = wanted.log_start_offset
                target.max_bytes = max(0, wanted.partition_max_bytes)
        for forgotten in request.forgotten_topics_data:
            name = forgotten.topic_id if session.uses_topic_ids else forgotten.topic
            for index in forgotten.partitions:
                if target := session.targets.pop((name, index), None):
                    self._wake(target)
                    del session.awake[target]

    def with_news(
        self, session: FetchSession, params: FetchParams, results: dict[FetchTarget, PartitionData]
    ) -> dict[FetchTarget, PartitionData]:
        """The results worth sending. Partitions that have nothing more to say go to sleep."""
        if session.id not in self.sessions:
            return results
        news = {}
        for target, data in results.items():
            offsets = data.high_watermark, data.last_stable_offset, data.log_start_offset
            eventful = data.records or data.error_code or data.diverging_epoch
            eventful = eventful or data.preferred_read_replica >= 0
            if eventful or offsets != target.last_sent:
                news[target], target.last_sent = data, offsets
            if data.records:  # To the back of the line, so that it cannot starve the others.
                session.awake[target] = session.awake.pop(target)
            elif not eventful and target.partition and _is_idle(target.partition, target, params):
                del session.awake[target]
                self._sleepers.setdefault(target.partition, {})[target] = None
        return news

    def wake(self, partition: Partition) -> list[DelayedFetch]:
        """The partition has changed. Returns the parked fetches that should now watch it."""
        parked = []
        for target in list(self._sleepers[partition]) if partition in self._sleepers else []:
            self._wake(target)
            if target.session.parked:
                target.session.by_partition[partition] = target
                parked.append(target.session.parked)
        return parked

    def _wake(self, target: FetchTarget) -> None:
        session, partition = target.session, target.partition
        if target in session.awake or partition is None:
            return
        session.awake[target] = None
        del self._sleepers[partition][target]
        if not self._sleepers[partition]:
            del self._sleepers[partition]
        partition.count_idle_fetches(session.follower_id, target.fetch_offset, session.last_used_ms)

    def close(self, session: FetchSession) -> None:
        del self.sessions[session.id]
        for target in session.targets.values():
            self._wake(target)

    def _make_room(self, for_follower: bool, now_ms: int) -> bool:
        if len(self.sessions) < self._config.max_incremental_fetch_session_cache_slots:
            return True
        for session in self.sessions.values():
            stale = now_ms - session.last_used_ms > EVICTION_MS
            if stale or (for_follower and session.follower_id < 0):
                self.close(session)
                return True
        return False

    def _new_id(self) -> int:
        while (session_id := self._host.random.randint(1, MAX_INT32)) in self.sessions:
            pass
        return session_id


def _is_idle(partition: Partition, target: FetchTarget, params: FetchParams) -> bool:
    if target.fetch_offset < partition.readable_end(params):
        return False
    if target.has_new_high_watermark(partition):
        return False  # This very fetch moved it, after the answer was read. The next must tell.
    # A follower outside the ISR needs each of its fetches counted, to be let back in.
    return not params.is_follower or (
        params.replica_id in partition.state.isr
        and partition.followers[params.replica_id].log_end_offset == target.fetch_offset
    )
