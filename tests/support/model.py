"""A scripted language model on loopback that speaks OpenAI's chat protocol.

A turn is a text, a call, a list of parallel calls, `Fail`, `Hang`, or a function from the request to a turn.
Calls are written in OpenCode 2's terms and translated for OpenCode 1.
"""

import contextlib
import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LINE_1_TOOLS = {"shell": "bash", "subagent": "task", "patch": "apply_patch"}
LINE_1_ARGUMENTS = {
    "read": {"path": "filePath"},
    "write": {"path": "filePath"},
    "edit": {"path": "filePath"},
    "subagent": {"agent": "subagent_type", "sessionID": "task_id"},
}
TITLE_PROMPTS = ("title generator", "You name conversations")
NEUTRAL_TOOLS = {old: new for new, old in LINE_1_TOOLS.items()}


@dataclass
class Call:
    tool: str
    arguments: dict

    def on(self, major):
        if major == 2:
            return self.tool, self.arguments
        names = LINE_1_ARGUMENTS.get(self.tool, {})
        arguments = {names.get(key, key): value for key, value in self.arguments.items()}
        return LINE_1_TOOLS.get(self.tool, self.tool), arguments


@dataclass
class Fail:
    status: int
    message: str = "scripted failure"
    headers: dict = field(default_factory=dict)


@dataclass
class Hang:
    """Go silent until the model is reset: before the headers, or after streaming `after`."""

    after: str | None = None


def call(tool, /, **arguments):
    return Call(tool, arguments)


def shell(command, **more):
    return call("shell", command=command, **more)


def read(path):
    return call("read", path=str(path))


def write(path, content="written\n"):
    return call("write", path=str(path), content=content)


def edit(path, old, new):
    return call("edit", path=str(path), oldString=old, newString=new)


def delegate(agent, prompt="Do the task.", resume=None, description="A task", **more):
    resumed = {"sessionID": resume} if resume else {}
    return call("subagent", agent=agent, prompt=prompt, description=description, **resumed, **more)


def text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


@dataclass
class Request:
    body: dict
    headers: dict  # names in lower case

    def texts(self, *roles):
        return [text_of(message) for message in self.body["messages"] if message["role"] in roles]

    @property
    def model(self):
        return self.body["model"]

    @property
    def tools(self):
        names = (tool["function"]["name"] for tool in self.body.get("tools", []))
        return {NEUTRAL_TOOLS.get(name, name) for name in names}

    @property
    def system(self):
        return "\n".join(self.texts("system", "developer"))

    @property
    def prompt(self):
        return "\n".join(self.texts("user"))

    @property
    def results(self):
        return self.texts("tool")


@dataclass
class Script:
    key: str
    turns: list
    requests: list = field(default_factory=list)
    call_ids: list = field(default_factory=list)

    @property
    def tools(self):
        """The tools on offer in the first request."""
        return self.requests[0].tools

    @property
    def results(self):
        """What each of this script's calls returned, in order; None where no answer came back."""
        messages = (message for request in self.requests for message in request.body["messages"])
        answers = {message.get("tool_call_id"): text_of(message) for message in messages}
        return [answers.get(call_id) for call_id in self.call_ids]


class Model:
    def __init__(self, major=2):
        self.major = self.line = major
        self.requests = []
        self._scripts = []
        self._lock = threading.Lock()
        self._released = threading.Event()
        self._ids = itertools.count()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.reset()
        self._server.shutdown()
        self._server.server_close()

    def script(self, key, *turns):
        """Answer with these turns, then with "Done.".

        `key` is an agent (whose model is `agent-KEY`), a model id, `*` for any request, or `#word`, which
        picks the conversation whose prompt holds that text and goes first. The newest script wins.
        """
        script = Script(key, list(turns))
        self._scripts.insert(0, script)
        return script

    def reset(self):
        self._released.set()
        self._released = threading.Event()
        self._scripts.clear()
        self.requests.clear()

    def _script_for(self, request):
        return next(
            itertools.chain(
                (s for s in self._scripts if s.key.startswith("#") and s.key in request.prompt),
                (s for s in self._scripts if request.model in (s.key, f"agent-{s.key}")),
                (s for s in self._scripts if s.key == "*"),
            ),
            Script("", []),
        )

    def answer(self, request):
        """An assistant message, `Fail` or `Hang`."""
        if any(words in request.system for words in TITLE_PROMPTS):
            return {"content": "A title"}
        with self._lock:
            script = self._script_for(request)
            self.requests.append(request)
            script.requests.append(request)
            turn = script.turns.pop(0) if script.turns else "Done."
        while callable(turn):
            turn = turn(request)
        if isinstance(turn, Fail | Hang):
            return turn
        if isinstance(turn, str):
            return {"content": turn}
        calls = []
        for index, one in enumerate([turn] if isinstance(turn, Call) else turn):
            name, arguments = one.on(self.major)
            call_id = f"call_{next(self._ids)}"
            script.call_ids.append(call_id)
            function = {"name": name, "arguments": json.dumps(arguments)}
            calls.append({"index": index, "id": call_id, "type": "function", "function": function})
        return {"tool_calls": calls}


class Handler(BaseHTTPRequestHandler):
    """Also the proxy that OpenCode is given: it forwards nothing, so no request leaves the machine."""

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_CONNECT(self):
        self.send_json(403, {"error": {"message": "the tests reach nothing but loopback"}})

    do_GET = do_CONNECT

    def do_POST(self):
        if not (self.path.startswith("/") and self.path.endswith("/chat/completions")):
            self.do_CONNECT()
            return
        model = self.server.model
        released = model._released
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        answer = model.answer(Request(body, {name.lower(): value for name, value in self.headers.items()}))
        envelope = {"id": "scripted", "created": 0, "model": body["model"]}
        if isinstance(answer, Fail):
            self.send_json(answer.status, {"error": {"message": answer.message}}, answer.headers)
        elif isinstance(answer, Hang):
            if answer.after is not None:
                self.start_stream(envelope, {"content": answer.after})
            released.wait()
        else:
            self.send_message(envelope, answer, body.get("stream"))

    def send_message(self, envelope, message, stream):
        end = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        if stream:
            self.start_stream(envelope, message)
            self.send_chunk(envelope | {"choices": [end | {"delta": {}}], "usage": usage})
            self.wfile.write(b"data: [DONE]\n\n")
        else:
            choice = end | {"message": {"role": "assistant", "content": None} | message}
            self.send_json(200, envelope | {"object": "chat.completion", "choices": [choice], "usage": usage})

    def start_stream(self, envelope, message):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        self.send_chunk(envelope | {"choices": [{"index": 0, "delta": {"role": "assistant"} | message}]})

    def send_chunk(self, chunk):
        self.wfile.write(f"data: {json.dumps(chunk | {'object': 'chat.completion.chunk'})}\n\n".encode())

    def send_json(self, status, value, headers=None):
        data = json.dumps(value).encode()
        self.send_response(status)
        defaults = {"content-type": "application/json", "content-length": len(data)}
        for name, text in (defaults | (headers or {})).items():
            self.send_header(name, str(text))
        self.end_headers()
        self.wfile.write(data)
