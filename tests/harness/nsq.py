"""Real nsqd and nsqlookupd on loopback, built from NSQ's Go module."""

import itertools
import json
import os
import shutil
import socket
import ssl
import struct
import tempfile
import threading
import urllib.request
import uuid
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

from tests.harness.install import cached, debian_program, run_quietly
from tests.harness.ports import LOOPBACK, free_port, is_listening
from tests.harness.process import Process
from tests.harness.waiting import DEADLINE_S, wait_for, wait_until

VERSION = "1.3.0"
CHANNEL = "history"
_BODY_BYTES = 2 * 1024 * 1024
_node_ids = itertools.cycle(range(1024))


def program(name):
    return cached(f"nsq-{VERSION}", _install) / name


def _install(directory):
    # `go install` refuses this module for its `replace` line, so it is built where it unpacks.
    go = debian_program("go", "golang-go")
    module = f"github.com/nsqio/nsq@v{VERSION}"
    answer = run_quietly(go, "mod", "download", "-json", module, cwd=directory)
    run_quietly(
        *(go, "build", "-o", directory, "./apps/nsqd", "./apps/nsqlookupd"),
        cwd=json.loads(answer[answer.index("{") :])["Dir"],
        env=os.environ | {"CGO_ENABLED": "0"},
    )


def fresh_topic():
    return f"frames-{uuid.uuid4().hex[:12]}"


def _adjacent_ports():
    """As with NSQ's defaults, on which the worker relies to find a direct nsqd's HTTP port."""
    while True:
        port = free_port()
        with suppress(OSError), socket.create_server((LOOPBACK, port + 1)):
            return port, port + 1


class _Daemon:
    """Keeps its ports across `stop` or `kill` and the next `start`. Use it in a `with`."""

    def __init__(self, name, http_port=None, **options):
        self.tcp_port, adjacent = _adjacent_ports()
        self.http_port = http_port or adjacent
        self.address = f"{LOOPBACK}:{self.tcp_port}"
        self.http_address = f"{LOOPBACK}:{self.http_port}"
        self.process = None
        self.options = {
            "tcp_address": self.address,
            "http_address": self.http_address,
            "broadcast_address": LOOPBACK,
            "log_level": "warn",
        } | options
        self._name = name
        self._url = f"http://{self.http_address}"
        self._opener = _opener()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()

    def start(self):
        flags = [
            f"--{name.replace('_', '-')}={value}"
            for name, values in self.options.items()
            for value in (values if isinstance(values, list) else [values])
        ]
        self.process = Process([program(self._name), *flags])
        self.process.wait_until(lambda: is_listening(self.http_port), self._name)
        self.call("GET", "/ping")
        return self

    def stop(self):
        """SIGTERM, on which nsqd writes to disk what it holds in memory."""
        self.process.stop()

    def kill(self):
        """SIGKILL, on which nsqd loses what it holds in memory or has in flight."""
        self.process.kill()

    def close(self):
        if self.process:
            self.kill()

    def call(self, method, path, body=None, **query):
        url = f"{self._url}{path}?{urlencode(query)}"
        request = urllib.request.Request(url, body, method=method)
        with self._opener.open(request, timeout=DEADLINE_S) as response:
            return response.read()


def _opener(context=None):
    handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
    return urllib.request.build_opener(*handlers)


class Lookupd(_Daemon):
    def __init__(self, **options):
        super().__init__("nsqlookupd", **options)


class Nsqd(_Daemon):
    """`options` are nsqd's flags, such as `msg_timeout="2s"`. `Certificates` turn TLS on."""

    def __init__(self, lookupds=(), certificates=None, **options):
        self._directory = Path(tempfile.mkdtemp(prefix="history-nsqd-"))
        https_address = f"{LOOPBACK}:{free_port()}"
        own = {
            "data_path": self._directory,
            "node_id": next(_node_ids),
            "https_address": https_address,
            "lookupd_tcp_address": [lookupd.address for lookupd in lookupds],
        }
        if certificates:
            own |= {
                "tls_cert": certificates.server_cert,
                "tls_key": certificates.server_key,
                "tls_root_ca_file": certificates.ca,
            }
        super().__init__("nsqd", **own | options)
        if certificates:
            context = ssl.create_default_context(cafile=certificates.ca)
            context.load_cert_chain(certificates.client_cert, certificates.client_key)
            self._url, self._opener = f"https://{https_address}", _opener(context)

    def close(self):
        super().close()
        shutil.rmtree(self._directory, ignore_errors=True)

    def create_topic(self, name=None, channel=CHANNEL):
        """Create a topic, under a fresh name unless given one, and return the name."""
        name = name or fresh_topic()
        self.call("POST", "/topic/create", topic=name)
        if channel:
            self.call("POST", "/channel/create", topic=name, channel=channel)
        return name

    def publish(self, topic, messages):
        """Publish bytes, and return once nsqd has them all."""
        parts, size = [], 0

        def send():
            body = struct.pack(">I", len(parts)) + b"".join(parts)
            self.call("POST", "/mpub", body, topic=topic, binary="true")
            parts.clear()

        for message in messages:
            parts.append(struct.pack(">I", len(message)) + message)
            size += len(parts[-1])
            if size > _BODY_BYTES:
                send()
                size = 0
        if parts:
            send()

    def topic_stats(self, topic):
        """The topic's part of `/stats`, which is empty if there is no such topic."""
        stats = self.call("GET", "/stats", format="json", topic=topic, include_mem="false")
        return (json.loads(stats)["topics"] or [{}])[0]

    def channel_stats(self, topic, channel=CHANNEL):
        """Has `depth`, `in_flight_count`, `requeue_count`, `timeout_count` and more."""
        return _channel(self.topic_stats(topic), channel)

    def clients(self, topic, channel=CHANNEL):
        """Each has `ready_count`, `in_flight_count`, `finish_count`, `tls` and more."""
        return self.channel_stats(topic, channel).get("clients") or []

    def lag(self, topic, channel=CHANNEL):
        stats = self.topic_stats(topic)
        counts = ("depth", "in_flight_count", "deferred_count")
        return stats.get("depth", 0) + sum(_channel(stats, channel).get(n, 0) for n in counts)

    def wait_until_finished(self, topic, channel=CHANNEL, timeout=DEADLINE_S):
        # Twice, since a message that is between two of nsqd's queues is counted in neither.
        for _ in range(2):
            wait_for(lambda: self.lag(topic, channel), 0, f"the lag of {topic}", timeout)

    def wait_for_clients(self, topic, count=1, channel=CHANNEL):
        wait_until(lambda: len(self.clients(topic, channel)) == count, f"{count} clients")


def _channel(topic_stats, name):
    channels = topic_stats.get("channels") or []
    return next((each for each in channels if each["channel_name"] == name), {})


class Nsq:
    """Several nsqd, each known to every nsqlookupd: `with Nsq(nodes=2, lookupds=2) as nsq`."""

    def __init__(self, nodes=1, lookupds=1, **options):
        self.lookupds = [Lookupd() for _ in range(lookupds)]
        self.nodes = []
        self._count, self._options = nodes, options
        self._stack = ExitStack()

    def __enter__(self):
        with ExitStack() as self._stack:
            for lookupd in self.lookupds:
                self._stack.enter_context(lookupd)
            for _ in range(self._count):
                self.add_node()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def add_node(self, **options):
        node = Nsqd(self.lookupds, **self._options | options)
        self._stack.callback(node.close)
        self.nodes.append(node.start())
        return node

    def settings(self, topic, channel=CHANNEL):
        """The variables that point the product here: through nsqlookupd, if there is one."""
        if self.lookupds:
            servers = {"NSQ_LOOKUPD": ",".join(each.http_address for each in self.lookupds)}
        else:
            servers = {"NSQ_NSQD": ",".join(node.address for node in self.nodes)}
        return servers | {"NSQ_TOPICS": topic, "NSQ_CHANNEL": channel}

    def create_topic(self, name=None, channel=CHANNEL):
        name = name or fresh_topic()
        for node in self.nodes:
            node.create_topic(name, channel)
        return name

    def publish(self, topic, messages):
        """Deal the messages out to the nodes."""
        messages = list(messages)
        for index, node in enumerate(self.nodes):
            node.publish(topic, messages[index :: len(self.nodes)])

    def lag(self, topic, channel=CHANNEL):
        return sum(node.lag(topic, channel) for node in self.nodes)

    def wait_until_finished(self, topic, channel=CHANNEL, timeout=DEADLINE_S):
        for node in self.nodes:
            node.wait_until_finished(topic, channel, timeout)


class AuthServer(ThreadingHTTPServer):
    """For nsqd's `auth_http_address`. `secrets` maps each to a pattern of the topics it opens."""

    def __init__(self, secrets):
        super().__init__((LOOPBACK, 0), _AuthHandler)
        self.secrets = secrets
        self.address = f"{LOOPBACK}:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _AuthHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        secret = parse_qs(urlsplit(self.path).query).get("secret", [""])[0]
        topics = self.server.secrets.get(secret)
        grant = {"topic": topics, "channels": [".*"], "permissions": ["subscribe", "publish"]}
        self.send_response(200)
        self.end_headers()
        answer = {"ttl": 3600, "identity": "test", "authorizations": [grant] if topics else []}
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass
