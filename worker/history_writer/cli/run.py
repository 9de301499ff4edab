"""`history-writer run`."""

from pathlib import Path

from history_writer.cli.options import Sqlite


def run(sqlite: Sqlite = None) -> None:
    """Store what Kafka or NSQ delivers, until SIGTERM."""
    from history_writer.worker import run_loop

    run_loop(_serve(sqlite))


async def _serve(sqlite: Path | None) -> None:
    import structlog

    from history_writer.configure import broker_settings, store_of
    from history_writer.logs import configure_logs
    from history_writer.probes import serve_probes
    from history_writer.settings import HistorySettings, load
    from history_writer.sources.brokers import open_source
    from history_writer.worker import Worker

    history = load(HistorySettings)
    broker = broker_settings(history)
    worker = Worker(history, store_of(history, sqlite))
    source = open_source(broker, history.workers, worker.pipeline, worker.metrics)
    configure_logs(history.log_level)
    async with serve_probes(
        history.metrics_address,
        worker.metrics.registry,
        lambda: source.healthy,
        lambda: worker.problem(source),
    ):
        structlog.get_logger().info(
            "starting",
            topics=broker.topics,
            batch_size=worker.pipeline.batch_size,
            metrics=history.metrics_address,
        )
        await worker.run(source)
