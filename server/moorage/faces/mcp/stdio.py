"""One session served on stdin and stdout."""

import asyncio
import gc
import json
import math
import signal
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import anyio
import mcp_types as types
from mcp.server.lowlevel import NotificationOptions
from mcp.server.subscriptions import InMemorySubscriptionBus
from mcp.shared.message import SessionMessage
from mcp.shared.subscriptions import event_to_notification
from pydantic_core import from_json

from moorage.faces.mcp.content import Request, change_events
from moorage.faces.mcp.dispatcher import MOST_CALLS_AT_ONCE, Dispatcher, ToolCall
from moorage.faces.mcp.fast_path import FastRequest, Message, is_id
from moorage.faces.mcp.questions import Questions
from moorage.faces.mcp.roots import ROOT_IS_COMING, ClientRoots, VetFolder, make_roots_urls
from moorage.faces.mcp.server import build_server
from moorage.faces.mcp.stdio_transport import Job, StdioTransport
from moorage.harness.reload import ConfigFollower, Upkeep
from moorage.harness.session import Session
from moorage.mounts.resolver import NO_WORKSPACE
from moorage.settings import MB
from moorage.text.codec import show_invalid

_GRACE_SECONDS = 2


def serve_stdio(session: Session, vet_root: VetFolder | None, config: ConfigFollower | None = None) -> None:
    """Returns when stdin closes."""
    gc.freeze()
    gc.set_threshold(20_000)  # A call on a large folder makes many objects and few cycles.
    gc.enable()
    # Once glibc has freed a block this large, it keeps smaller ones for the next call, which spares their page faults.
    bytes(2 * MB)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    asyncio.run(_Connection(session, vet_root).serve(config))


class _Handover(NamedTuple):
    """What the SDK needs to take over a call that has begun on the fast path."""

    message: object
    result: Future[Message]


class _Connection:
    def __init__(self, session: Session, vet_root: VetFolder | None) -> None:
        self._session = session
        self._transport = StdioTransport(MOST_CALLS_AT_ONCE)
        self._roots = ClientRoots(session.harness, vet_root)
        # Calls have threads of their own, so that slow ones can't use up those that listings need.
        limiter = anyio.CapacityLimiter(MOST_CALLS_AT_ONCE)
        self._dispatcher = Dispatcher(partial(anyio.to_thread.run_sync, abandon_on_cancel=True, limiter=limiter))
        self._unanswered: set[object] = set()
        self._changes = InMemorySubscriptionBus()
        self._initialized = False
        self._questions = Questions(self._hand_over_fast_calls)
        self._fast_calls_that_may_ask: dict[ToolCall, _Handover] = {}
        self._handed_over: dict[str, ToolCall] = {}

    async def serve(self, config: ConfigFollower | None) -> None:
        self._loop, self._ended = asyncio.get_running_loop(), asyncio.Event()
        self._to_server, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](math.inf)
        outgoing, from_server = anyio.create_memory_object_stream[SessionMessage](math.inf)
        instructions = self._session.listing(brief=True)
        server = build_server(
            self._dispatcher, self._session_of, instructions, self._changes, self._begin_call, self._questions
        )
        self._options = server.create_initialization_options(
            NotificationOptions(prompts_changed=True, resources_changed=True, tools_changed=True)
        )
        upkeep = Upkeep(self._session, config, self._announce)
        self._transport.start(self._accept)
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(server.run, incoming, outgoing, self._options)
                tasks.start_soon(self._finish)
                async for item in from_server:
                    self._send(item.message.model_dump(by_alias=True, exclude_unset=True, mode="json"))
        finally:
            upkeep.stop()
            self._dispatcher.cancel_all()
            self._transport.wait_until_idle(_GRACE_SECONDS)

    async def _session_of(self, request: Request) -> Session:
        await self._roots.settle(request)
        return self._session

    def _announce(self, tools_too: bool) -> None:
        """Runs on the upkeep's thread. A client of the older era is told unasked; one of the newer, if it listens."""
        for event in change_events(tools_too):
            if not self._initialized:
                asyncio.run_coroutine_threadsafe(self._changes.publish(event), self._loop)
                continue
            method = event_to_notification(event, {}).method
            if method.endswith("/list_changed"):
                self._send({"jsonrpc": "2.0", "method": method})

    async def _finish(self) -> None:
        """A client that writes its requests and closes stdin still gets the answers that are quick."""
        await self._ended.wait()
        with anyio.move_on_after(_GRACE_SECONDS):
            while self._unanswered or not self._transport.wait_until_idle(0):
                await anyio.sleep(0.005)
        self._to_server.close()

    def _send(self, message: dict[str, Any]) -> None:
        if "method" not in message:
            self._unanswered.discard(message.get("id"))
        text = json.dumps(message, ensure_ascii=False, separators=(",", ":"))
        self._transport.send(text.encode("utf-8", "replace"))

    def _accept(self, line: bytes) -> Job | None:
        """Give the job for a line that takes the fast path, and pass any other to the SDK. Runs on a reading thread."""
        if not line:
            self._loop.call_soon_threadsafe(self._ended.set)
        if not line.strip():
            return None
        try:
            message = from_json(line.removeprefix(b"\xef\xbb\xbf"), cache_strings="keys")
        except ValueError as error:
            self._refuse(_id_in(line), types.PARSE_ERROR, f"The line is not valid JSON in UTF-8: {error}")
            return None
        request = self._dispatcher.fast_path.match(message)
        if request and self._roots.settled:
            return self._fast_job(request, message)
        self._pass_to_sdk(message)
        return None

    def _fast_job(self, request: FastRequest, message: object) -> Job:
        call = self._dispatcher.begin(self._session, request.id, request.tool, request.arguments)
        if request.progress_token is not None:
            call.on_progress = lambda *progress: self._transport.send(request.progress(*progress))
        handover = None
        if request.ask:
            call.ask = request.ask
            handover = self._fast_calls_that_may_ask[call] = _Handover(message, Future())
            if self._questions.has_unshown:
                self._loop.call_soon_threadsafe(self._hand_over_fast_calls)

        def run() -> None:
            result = call.run()
            # Whoever takes the entry out answers the call.
            if handover and not self._fast_calls_that_may_ask.pop(call, None):
                if handover.result.set_running_or_notify_cancel():
                    handover.result.set_result(result)
            elif not call.is_cancelled:
                self._transport.send(request.reply(result))

        return run

    def _hand_over_fast_calls(self) -> None:
        """Only the SDK answers a call with a question, so it takes over those that could carry one."""
        for call in self._fast_calls_that_may_ask.copy():
            if not call.is_cancelled and (handover := self._fast_calls_that_may_ask.pop(call, None)):
                call.result = asyncio.wrap_future(handover.result)
                self._handed_over[call.request_id] = call
                self._pass_to_sdk(handover.message)

    def _begin_call(self, request: Request, session: Session, params: types.CallToolRequestParams) -> ToolCall:
        running = self._handed_over.pop(str(request.request_id), None)
        return running or self._dispatcher.begin(session, request.request_id, params.name, params.arguments or {})

    def _pass_to_sdk(self, data: object) -> None:
        make_roots_urls(data)
        try:
            message = types.jsonrpc_message_adapter.validate_python(data, by_name=False)
            if isinstance(message, types.JSONRPCNotification) and isinstance(data, dict) and data.get("id") is not None:
                raise ValueError  # The SDK takes a request whose id is malformed for a notification.
        except ValueError:
            id = data.get("id") if isinstance(data, dict) else None
            self._refuse(id, types.INVALID_REQUEST, "The line is not a JSON-RPC 2.0 message.")
            return
        match data:
            case {"method": "initialize", "params": {"capabilities": {"roots": dict()}}} if not self._roots.settled:
                self._options.instructions = (self._options.instructions or "").replace(NO_WORKSPACE, ROOT_IS_COMING)
        match message:
            case types.JSONRPCNotification(method="notifications/initialized"):
                self._initialized = True
            case types.JSONRPCRequest(id=id) if message.method != "subscriptions/listen":
                self._unanswered.add(id)
            case types.JSONRPCNotification(method="notifications/roots/list_changed"):
                self._roots.changed()  # Here, so that it holds for the very next line.
            case types.JSONRPCNotification(method="notifications/cancelled", params={"requestId": int() | str() as id}):
                self._unanswered.discard(id)
        with suppress(RuntimeError):  # The server has stopped.
            self._loop.call_soon_threadsafe(self._to_server.send_nowait, SessionMessage(message))
        # After the SDK has been told, so that it sends no answer for a call of its own that ends at once.
        self._dispatcher.cancel_if_asked(self._session, data)

    def _refuse(self, id: object, code: int, why: str) -> None:
        error = {"code": code, "message": show_invalid(why)}
        self._send({"jsonrpc": "2.0", "id": id if is_id(id) else None, "error": error})


def _id_in(line: bytes) -> object:
    """The id of a request that only a lenient parser takes, such as one with a lone surrogate."""
    try:
        return json.loads(line.decode("utf-8", "replace"))["id"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
