"""The catalogue of the worker's metrics. No label holds a vehicle id or any other user text."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from history_writer.errors import FailureClass

FLUSHES = "vehicle_history_batch_flush_total"
ROWS = "vehicle_history_batch_rows_total"
FLUSH_DURATION = "vehicle_history_batch_flush_duration_ms"
FLUSH_TRIGGERS = "vehicle_history_batch_trigger_total"
FULL_BATCH_ROWS = "vehicle_history_full_batch_rows_total"
FULL_BATCH_DURATION = "vehicle_history_full_batch_duration_ms_total"
BATCH_SIZE = "vehicle_history_active_batch_size"
PENDING = "vehicle_history_pending_messages"
OLDEST_UNSTORED = "vehicle_history_oldest_unstored_age_seconds"
BACKOFF_LEVEL = "vehicle_history_backoff_level"
WRITE_ERRORS = "vehicle_history_write_errors_total"
DEAD_LETTERS = "vehicle_history_dead_letters_total"
FRAMES = "vehicle_history_frames_total"
LOCATIONS = "vehicle_history_locations_total"
NO_FIX = "vehicle_history_no_fix_total"
LAG = "vehicle_history_kafka_lag"
ASSIGNED_PARTITIONS = "vehicle_history_assigned_partitions"
REBALANCES = "vehicle_history_rebalances_total"
EXPIRED = "vehicle_history_expired_offsets_total"
READY = "vehicle_history_ready"

SUCCESS = "success"
ERROR = "error"
# A row that the server refused fails no batch, but counts as a write error of this class.
BAD_ROW = "bad_row"

FLUSH_BUCKETS_MS = (
    *(1, 2.5, 5, 10, 15, 25, 35, 50, 75, 100, 150, 200, 250, 350),
    *(500, 750, 1000, 1500, 2000, 3000, 5000, 10_000, 30_000),
)


class Metrics:
    """One worker's collectors, in a registry of their own."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        counter, gauge = self._counter, self._gauge

        self.flushes = counter(FLUSHES, "Attempts to write a batch.", "status")
        self.rows = counter(ROWS, "Messages in those attempts.", "status")
        self.flush_duration = Histogram(
            FLUSH_DURATION,
            "Milliseconds to decode and write a batch.",
            ["status"],
            buckets=FLUSH_BUCKETS_MS,
            registry=self.registry,
        )
        self.flush_triggers = counter(
            FLUSH_TRIGGERS, "Batches by what closed them: count, bytes, wait or drain.", "trigger"
        )
        self.full_batch_rows = counter(FULL_BATCH_ROWS, "Messages stored in full batches.")
        self.full_batch_duration = counter(
            FULL_BATCH_DURATION, "Milliseconds spent storing full batches."
        )
        self.batch_size = gauge(BATCH_SIZE, "The batch size in force; 1 in single mode.")
        self.pending = gauge(PENDING, "Messages received and not yet stored.")
        self.oldest_unstored = gauge(
            OLDEST_UNSTORED, "Seconds since the oldest pending message was received."
        )
        self.backoff_level = gauge(BACKOFF_LEVEL, "Store failures in a row; 0 when it is well.")
        self.write_errors = counter(WRITE_ERRORS, "Failed writes and checks, by class.", "class")
        self.dead_letters = counter(DEAD_LETTERS, "Dead letters written, by reason.", "reason")
        self.frames = counter(FRAMES, "Raw frame rows stored.")
        self.locations = counter(LOCATIONS, "Location rows stored.")
        self.no_fix = counter(NO_FIX, "Positions left out as flagged invalid or 0,0.")
        self.lag = gauge(
            LAG, "Unacknowledged messages at the broker. Sum it over workers.", "topic", "partition"
        )
        self.assigned_partitions = gauge(
            ASSIGNED_PARTITIONS, "Kafka partitions, or nsqd connections, that this worker reads."
        )
        self.rebalances = counter(REBALANCES, "Partition assignments received from the group.")
        self.expired = counter(
            EXPIRED, "Offsets that retention removed before they were read.", "topic"
        )
        self.ready = gauge(READY, "1 while the worker can read and write, as `/readyz` says.")

        # A series that first appears above zero is missed by rate() and increase().
        for status in (SUCCESS, ERROR):
            for collector in (self.flushes, self.rows, self.flush_duration):
                collector.labels(status)
        for error_class in (*FailureClass, BAD_ROW):
            self.write_errors.labels(error_class)

    def value(self, name: str, **labels: str) -> float:
        """The sum of the series that have a name and these labels."""
        return sum(
            sample.value
            for family in self.registry.collect()
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(name, meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(name, meaning, labels, registry=self.registry)
