"""Reaches a dataset wherever it is served, and reaches it again when the server is lost."""

import copy
import dataclasses
import functools
import json
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import torch.distributed as dist
import torch.utils.data
from grpc import StatusCode

from tokenfeed import _options
from tokenfeed._errors import DataError, OptionError, ServerError
from tokenfeed._transport import frames, lists, private, retries
from tokenfeed._transport.channel import CallError, Channel, Endpoint, GrpcChannel
from tokenfeed._transport.hold import Hold
from tokenfeed._transport.messages import Message, read_stream, split
from tokenfeed._transport.private import is_url
from tokenfeed._transport.retries import Failover
from tokenfeed._transport.servers import Servers
from tokenfeed.v1 import tokenfeed_pb2 as pb

_Request = TypeVar(
    "_Request",
    pb.ChangeRequest,
    pb.TraceRequest,
    pb.DescribeRequest,
    pb.FetchRequest,
    pb.ReadRequest,
    pb.ShowRequest,
    pb.StreamRequest,
)

_PROTOCOL = 5
_channels: dict[tuple[int, Endpoint], Channel] = {}
_direct = functools.cache(frames.to_private_server)
_forked = False


def _note_fork() -> None:
    # The parent's channels stay in the table, since even freeing one would call into grpcio.
    global _forked
    _forked = True
    _direct.cache_clear()


os.register_at_fork(after_in_child=_note_fork)


@dataclass
class Source:
    """Some rows on a server or its replicas. It holds no connection, so it pickles and survives a fork."""

    selection: pb.Selection
    retry_seconds: float
    shares_memory: bool
    servers: Servers | None = None
    openings: tuple[str, ...] = field(default=(), repr=False)
    """With no servers, what a private one needs to offer each dataset of the selection."""
    address: str | None = None
    """That of the private server which offers them."""
    lists: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """The lists of examples that its views name, for any server that lacks them."""
    _holds: tuple[Hold, ...] = field(default=(), repr=False)
    """One for each dataset that lies in the cache."""
    _met: set[str] = field(default_factory=set)
    """The addresses whose copy of the files is in the selection's revisions."""
    _fetch_prefix: bytes = field(default=b"", repr=False)
    """The selection, encoded once for a private server, whose datasets keep their names."""
    _uses: tuple[private.Use, ...] = field(default=(), repr=False, compare=False)
    """They keep a private server's files mapped."""

    @classmethod
    def joining(cls, sources: Sequence["Source"]) -> "Source":
        """The source of a mixture."""
        if len({source._place for source in sources}) > 1:
            raise OptionError("a mixture's datasets must all be local, or all on one server or its replicas")
        if any(source.selection.sources for source in sources):
            raise OptionError(
                "a mixture cannot be a source of another\nhint: list all datasets in one mixture"
            )
        return dataclasses.replace(
            sources[0],
            selection=pb.Selection(sources=[source.selection for source in sources]),
            openings=tuple(opening for source in sources for opening in source.openings),
            address=None,
            _holds=tuple(hold for source in sources for hold in source._holds),
            lists={name: data for source in sources for name, data in source.lists.items()},
        )

    @property
    def _place(self) -> frozenset[str] | None:
        return frozenset(self.servers.names) if self.servers else None

    def has_data_of(self, other: "Source") -> bool:
        own, others = (source.openings or source.selection.dataset for source in (self, other))
        return self._place == other._place and own == others and not other.selection.sources

    def beside(self, other: "Source") -> "Source":
        """This source, for calls that name another's rows too."""
        if self._place != other._place:
            raise OptionError("the view and the loader's data must both be local, or on the same server")
        other.describe(pb.DescribeRequest())  # a private server that was replaced learns of it again
        return dataclasses.replace(self, lists={**self.lists, **other.lists})

    def serve_privately(self, path: str, **options: object) -> str:
        """Has the private server offer a path or URL, and returns it as it may be shown."""
        place = path if is_url(path) else os.path.abspath(os.path.expanduser(path))
        # The options are encoded alone, since an error would repeat a signed URL.
        self.openings = (json.dumps({"path": place, **json.loads(_options.encode(options))}),)
        (offer,) = self._offer()
        self._holds = (Hold(offer["hold_file"]),) if "hold_file" in offer else ()
        return offer["path"] if is_url(path) else path

    @property
    def size(self) -> str:
        """The end of the identity, which says how much data there was when these rows were opened."""
        return "".join(self.selection.identity.partition("+")[1:])

    def select(
        self, options: str, sent: Mapping[str, bytes] = {}, *, same_size: bool = False
    ) -> tuple["Source", pb.DescribeResponse]:
        """Opens the same data with these options, and checks that all replicas that answer agree.

        With `same_size`, it leaves out what has been appended since.
        """
        selection = copy.deepcopy(self.selection)
        selection.options_json, selection.identity = options, self.size if same_size else ""
        named = {
            name: data
            for name, data in {**self.lists, **sent}.items()
            if selection.sources or name in options
        }
        source = dataclasses.replace(self, selection=selection, lists=named, _met=set())
        first, reply = source._call("Describe", pb.DescribeRequest())
        description = source._note(first, reply)
        selection.identity = description.identity
        selection.digest = selection.digest or description.digest
        # Were this left to the first use, two ranks could each trust a replica of their own.
        try:
            source._meet_replicas(first)
        except DataError:
            if selection.digest or selection.sources or not selection.revisions:
                raise
            # Large token files whose times differ may yet be copies, which only all their bytes can show.
            first, reply = source._call("Describe", pb.DescribeRequest(digest=True))
            selection.digest = source._note(first, reply).digest
            source._meet_replicas(first)
        source._fetch_prefix = source._addressed(pb.FetchRequest())
        return source, description

    def _meet_replicas(self, first: Endpoint) -> None:
        for endpoint in self._endpoints(False):
            try:
                self._channel(endpoint)
            except CallError as error:
                if kind := retries.lasting(error):
                    raise kind(f"the replica {endpoint} does not match {first}: {error}") from None
                retries.shun(endpoint)
                retries.report(endpoint, error, first)

    def describe(self, request: pb.DescribeRequest) -> pb.DescribeResponse:
        return self._note(*self._call("Describe", request))

    def fetch(self, rows: list[int]) -> tuple[memoryview, pb.Batch]:
        request, data = pb.FetchRequest(rows=rows), None
        if address := self.address:
            try:
                # Messages that are joined read as one.
                data = _direct(address).call("Fetch", self._fetch_prefix + request.SerializeToString())
            except CallError:
                data = None  # gRPC repeats it, and replaces a server that has ended
        payload, reply = split(data or self._call("Fetch", request)[1])
        return payload, reply.batches[0]

    def read(self, request: pb.ReadRequest) -> bytes:
        return self._call("Read", request)[1]

    def change(self, request: pb.ChangeRequest) -> pb.ChangeResponse:
        return pb.ChangeResponse.FromString(self._call("Change", request)[1])

    def trace(self, request: pb.TraceRequest) -> pb.TraceResponse:
        return pb.TraceResponse.FromString(self._call("Trace", request)[1])

    def show(self, request: pb.ShowRequest) -> pb.ShowResponse:
        return pb.ShowResponse.FromString(self._call("Show", request)[1])

    def stream(
        self,
        request: pb.StreamRequest,
        stopped: threading.Event,
        on_call: Callable[[Callable[[], object]], None],
    ) -> Iterator[Message]:
        """Yields messages to the run's end, or until stopped. `on_call` is given each call's cancel."""
        request.shared_memory, rank = self.shares_memory, json.loads(request.schedule_json)["rank"]
        failover = Failover(self._endpoints, lambda: rank, self.retry_seconds)
        while not stopped.is_set():
            endpoint = failover.choose()
            try:
                replies = self._channel(endpoint).stream("Stream", self._addressed(request))
                on_call(replies.cancel)
                for message in read_stream(replies.messages):
                    failover.succeeded(endpoint)
                    yield message
                    if message.last:
                        return
                    final = message.batches[-1]
                    request.cursor.epoch, request.cursor.position = final.next_epoch, final.next_position
                raise CallError(StatusCode.UNAVAILABLE, "the stream ended early")
            except CallError as error:
                if error.code == retries.LACKS_LIST:  # describing the run sends the list
                    self.describe(pb.DescribeRequest(run=pb.RunRequest(schedule_json=request.schedule_json)))
                if not stopped.is_set():
                    stopped.wait(self._failed(failover, endpoint, error))

    def _call(self, method: str, request: _Request) -> tuple[Endpoint, bytes]:
        failover = Failover(self._endpoints, _reader_number, self.retry_seconds)
        while True:
            endpoint = failover.choose()
            try:
                channel = _connect(endpoint) if method == "Describe" else self._channel(endpoint)
                reply = self._ask(channel, method, request)
            except CallError as error:
                time.sleep(self._failed(failover, endpoint, error))
            else:
                failover.succeeded(endpoint)
                return endpoint, reply

    def _ask(self, channel: Channel, method: str, request: _Request) -> bytes:
        try:
            return channel.call(method, self._addressed(request))
        except CallError as error:
            if error.code != retries.LACKS_LIST:
                raise
        lists.send(channel, (self.selection.sources or [self.selection])[0].dataset, self.lists)
        return channel.call(method, self._addressed(request))

    def _failed(self, failover: Failover, endpoint: Endpoint, error: CallError) -> float:
        if not (self.servers or retries.lasting(error) or error.code in retries.DELAYS):
            private.stop(endpoint.address)
            self.address = None
        if error.is_distrust:  # a new channel reads the authority's file again, which may have been renewed
            _channels.pop((os.getpid(), endpoint), None)
        return failover.failed(endpoint, error)

    def _endpoints(self, afresh: bool) -> list[Endpoint]:
        if self.servers:
            return self.servers.endpoints(afresh)
        if self.address is None or not private.is_running(self.address):
            self._offer_within(self.retry_seconds if afresh else 0)
        return [Endpoint("the private server", self.address or "")]

    def _offer_within(self, seconds: float) -> None:
        """A server that is lost in an outage of the data's file system is replaced during that outage."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            try:
                self._offer()
                return
            except DataError:
                time.sleep(0.25)
        self._offer()

    def _offer(self) -> list[dict[str, str]]:
        parts = self.selection.sources or [self.selection]
        names = (part.dataset for part in parts)
        address, offers, self._uses = private.serve(zip(self.openings, names, strict=True))
        for part, offer in zip(parts, offers, strict=True):
            part.dataset = offer["name"]
        self.address = address
        return offers

    def _channel(self, endpoint: Endpoint) -> Channel:
        """Connects to a server, which first shows that it has these rows if it never has."""
        channel = _connect(endpoint)
        if endpoint.address not in self._met:
            self._note(endpoint, self._ask(channel, "Describe", pb.DescribeRequest()))
        return channel

    def _addressed(self, request: _Request) -> bytes:
        request.selection.CopyFrom(self.selection)
        return request.SerializeToString()

    def _note(self, endpoint: Endpoint, reply: bytes) -> pb.DescribeResponse:
        description = pb.DescribeResponse.FromString(reply)
        if description.protocol < _PROTOCOL:
            raise ServerError(
                f"{endpoint} is older than this client\nhint: upgrade tokenfeed there, and restart it"
            )
        self.selection.revisions.update(description.revisions)
        self._met.add(endpoint.address)
        return description


def _connect(endpoint: Endpoint) -> Channel:
    key = (os.getpid(), endpoint)
    if (channel := _channels.get(key)) is None:
        if not endpoint.address:
            raise CallError(StatusCode.UNAVAILABLE, "its name has no address")
        channel = _channels[key] = (frames.through_relay if _forked else GrpcChannel)(endpoint)
    return channel


def _reader_number() -> int:
    """Numbers the processes of a job that read by index, DataLoader workers included."""
    rank = dist.get_rank() if dist.is_available() and dist.is_initialized() else int(os.getenv("RANK") or 0)
    worker = torch.utils.data.get_worker_info()
    return rank if worker is None else rank * worker.num_workers + worker.id
