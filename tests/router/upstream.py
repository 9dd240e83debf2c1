"""The scripted model as a provider: it also lists its models, and speaks OpenAI's Responses protocol."""

import json

from tests.support.model import Fail, Handler, Model, Request


class Upstream(Model):
    def __init__(self, major=2, offers=()):
        super().__init__(major)
        self.offers = offers
        self.facts = {}  # more fields for the list of models, by name
        self._server.RequestHandlerClass = UpstreamHandler


def as_message(item):
    if item.get("type") == "function_call_output":
        return {"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}
    return {"role": item.get("role", "assistant"), "content": item.get("content")}


def as_chat(body):
    messages = [{"role": "system", "content": body.get("instructions")}, *map(as_message, body["input"])]
    return body | {"messages": messages, "tools": [{"function": tool} for tool in body.get("tools", [])]}


def item_events(index, item, delta_type, delta):
    place = {"output_index": index, "item_id": item["id"], "content_index": 0}
    yield "output_item.added", place | {"item": item | {"arguments": "", "content": []}}
    yield delta_type, place | {"delta": delta}
    yield "output_item.done", place | {"item": item | {"status": "completed"}}


def response_events(message, number):
    response = {"id": f"resp_{number}", "created_at": 0, "model": "scripted"}
    yield "created", {"response": response}
    if "content" in message:
        content = [{"type": "output_text", "text": message["content"], "annotations": []}]
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content}
        yield from item_events(0, item, "output_text.delta", message["content"])
    for call in message.get("tool_calls", []):
        item = {"type": "function_call", "id": f"fc_{call['id']}", "call_id": call["id"]} | call["function"]
        yield from item_events(call["index"], item, "function_call_arguments.delta", item["arguments"])
    yield "completed", {"response": response | {"usage": {"input_tokens": 100, "output_tokens": 10}}}


class UpstreamHandler(Handler):
    def do_GET(self):
        if self.path == "/v1/models":
            model = self.server.model
            self.send_json(200, {"data": [{"id": name} | model.facts.get(name, {}) for name in model.offers]})
        else:
            super().do_GET()

    def do_POST(self):
        if self.path != "/v1/responses":
            super().do_POST()
            return
        model = self.server.model
        body = as_chat(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        answer = model.answer(Request(body, {name.lower(): value for name, value in self.headers.items()}))
        if isinstance(answer, Fail):
            self.send_json(answer.status, {"error": {"message": answer.message}}, answer.headers)
            return
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        for kind, fields in response_events(answer, len(model.requests)):
            self.wfile.write(f"data: {json.dumps({'type': f'response.{kind}'} | fields)}\n\n".encode())
