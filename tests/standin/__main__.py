"""Serves the stand-in: `python -m tests.standin PORT FILE`."""

import argparse
import itertools
import time

from aiohttp import WSMsgType, web

from tests.standin import VERSION, errors, users
from tests.standin.catalog import Catalog, Session
from tests.standin.errors import Refusal
from tests.standin.statements import execute
from tests.standin.values import TICKS_PER_SECOND, TYPES, Result
from tests.standin.wire import Request

_ROWS_PER_BLOCK = 4096


class Connection:
    def __init__(self, catalog):
        self._catalog = catalog
        self._session = None
        self._results = {}
        self._result_ids = itertools.count(1)

    def answer(self, request):
        try:
            match request.action:
                case "version":
                    return request.reply(version=VERSION)
                case "conn":
                    return self._log_in(request)
                case _ if not self._session:
                    raise Refusal(errors.ADAPTER, "server not connected")
                case "binary_query":
                    return self._query(request)
                case "fetch_raw_block":
                    columns, rows = self._results[request.args["id"]]
                    block = list(itertools.islice(rows, _ROWS_PER_BLOCK))
                    return request.block_reply(columns, block)
                case "free_result":
                    self._results.pop(request.args["id"], None)
                    return None
            raise Refusal(errors.ADAPTER, f"unknown action {request.action}")
        except Refusal as refusal:
            return request.reply(refusal.code, str(refusal))

    def _log_in(self, request):
        users.log_in(self._catalog, request.args.get("user"), request.args.get("password"))
        if database := request.args.get("db"):
            self._catalog.database(database)
        self._session = Session(self._catalog, database)
        return request.reply()

    def _query(self, request):
        result = execute(self._session, request.args["sql"])
        if not isinstance(result, Result):
            return request.reply(id=0, is_update=True, affected_rows=result, fields_count=0)
        result_id = next(self._result_ids)
        self._results[result_id] = result.columns, iter(result.rows)
        return request.reply(
            id=result_id,
            is_update=False,
            affected_rows=0,
            fields_count=len(result.columns),
            fields_names=[column.name for column in result.columns],
            fields_types=[TYPES[column.type].code for column in result.columns],
            fields_lengths=[column.length for column in result.columns],
            precision=list(TICKS_PER_SECOND).index(result.precision),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("port", type=int)
    parser.add_argument("file", help="where the rows are kept")
    parser.add_argument("--clock", type=float, help="stop the clock at these epoch seconds")
    options = parser.parse_args()
    catalog = Catalog(options.file, lambda: options.clock or time.time())

    async def serve(http_request):
        socket = web.WebSocketResponse(max_msg_size=0, compress=False)
        await socket.prepare(http_request)
        connection = Connection(catalog)
        async for message in socket:
            if message.type is WSMsgType.ERROR:
                break
            reply = connection.answer(Request.parse(message.data))
            if reply and not socket.closed:
                await (socket.send_str if isinstance(reply, str) else socket.send_bytes)(reply)
        return socket

    application = web.Application()
    application.router.add_get("/ws", serve)
    web.run_app(application, host="127.0.0.1", port=options.port, print=None, shutdown_timeout=0.1)


if __name__ == "__main__":
    main()
