"""A stand-in for Pyroscope's /ingest on loopback, with its checks and default limits."""

import gzip
import http.server
import re
import ssl
import threading
import time
import urllib.parse
from collections import Counter, defaultdict

from harness import Stacks

# A sample type that contains one of these is filed under that series, whatever its own name.
CLAIMED = {"cpu": "process_cpu", "alloc_": "memory", "inuse_": "memory", "mutex_": "mutex",
           "block_": "block", "goroutines": "goroutines"}
BURST_BYTES, MAX_SAMPLES, MAX_DEPTH, MAX_LABELS = 2 << 20, 16000, 1000, 30


class Refusal(Exception):
    pass


def require(condition, status, reason):
    if not condition:
        raise Refusal(status, reason)


def varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value, shift, at = value | (data[at] & 0x7f) << shift, shift + 7, at + 1
    return value | data[at] << shift, at + 1


def packed(data):
    at = 0
    while at < len(data):
        value, at = varint(data, at)
        yield value


def fields(data):
    """A protocol buffer message: the values of each field's number."""
    found, at = defaultdict(list), 0
    while at < len(data):
        key, at = varint(data, at)
        value, at = varint(data, at)
        if key & 7 == 2:
            value, at = data[at:at + value], at + value
        found[key >> 3].append(value)
    return found


def number(message, field):
    return message[field][0] if message[field] else 0


def parse_name(name):
    match = re.fullmatch(r"([\w./-]+)\{(.*)\}", name, re.A | re.S)
    require(match, 400, "invalid service name")
    labels = dict(pair.split("=", 1) for pair in match[2].split(",") if pair)
    require(all(re.fullmatch(r"[\w.]+", key, re.A) for key in labels), 400, "invalid label name")
    return {"service_name": match[1], **labels}


class Profile:
    """An upload as the store would file it. Each stack starts with its `process` label."""

    def __init__(self, query, body):
        require(query.get("format") == "pprof", 422, "would be read as folded text")
        self.body, self.labels = body, parse_name(query.get("name", ""))
        data = gzip.decompress(body)
        require(len(data) <= BURST_BYTES, 429, "larger than the rate limit's burst")
        profile = fields(data)
        strings = [text.decode() for text in profile[6]]
        require(strings[0] == "", 422, "string 0 should be empty")
        (self.type, self.unit), = [(strings[number(each, 1)], strings[number(each, 2)])
                                   for each in map(fields, profile[1])]
        require(not re.search("[-:]", self.type), 422, "a sample type has - or :")
        self.series = next((series for word, series in CLAIMED.items() if word in self.type),
                           self.type)
        self.time, self.duration = number(profile, 9) / 1e9, number(profile, 10) / 1e9
        require(not self.time or -600 < time.time() - self.time < 3600, 422,
                f"profile at {self.time:.0f} is outside of the ingestion window")
        require(len(profile[2]) <= MAX_SAMPLES, 422, "too many samples")

        names = {number(each, 1): strings[number(each, 2)] for each in map(fields, profile[5])}
        frames = {number(each, 1): names[number(fields(each[4][0]), 1)]
                  for each in map(fields, profile[4])}
        require(0 not in names and 0 not in frames, 422, "an id is 0")
        self.stacks = Stacks("")
        self.stacks.weights = Counter()
        for sample in map(fields, profile[2]):
            labels = {strings[number(each, 1)]: strings[number(each, 2)]
                      for each in map(fields, sample[3])}
            require(len(self.labels) + len(labels) + 3 <= MAX_LABELS, 422, "too many labels")
            require(set(labels) <= {"process"}, 422, "each set of sample labels is a series")
            stack = [frames[each] for each in packed(sample[1][0])]
            require(len(stack) <= MAX_DEPTH, 422, "the store would cut this stack unseen")
            self.stacks.weights[(labels.get("process"), *reversed(stack))] += next(
                packed(sample[2][0]))
        self.stacks.total = self.stacks.weights.total()


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        store, url = self.server, urllib.parse.urlsplit(self.path)
        body = self.rfile.read(int(self.headers["Content-Length"]))
        store.requests.append((time.monotonic(), self.headers))
        status, text, headers = 200, "", {}
        try:
            store.is_responsive.wait()
            require(url.path in ("/ingest", "/pyroscope/ingest"), 404, "not found")
            require(self.headers["Authorization"] == store.authorization, 401, "who are you?")
            if answer := store.answer(self):
                raise Refusal(*answer)
            store.profiles.append(Profile(dict(urllib.parse.parse_qsl(url.query)), body))
        except Refusal as refusal:
            status, text, headers = (*refusal.args, {})[:3]
        self.send_response(status)
        for header in {"Content-Length": len(text), **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *arguments):
        pass


class Store(http.server.ThreadingHTTPServer):
    """`answer(request)` may give (status, text[, headers]) in place of taking the profile."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        self.profiles, self.requests = [], []
        self.authorization = None
        self.answer = lambda request: None
        self.is_responsive = threading.Event()
        self.is_responsive.set()
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *details):
        self.is_responsive.set()
        self.shutdown()
        self.server_close()
