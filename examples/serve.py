"""An ordinary text generation server, which knows nothing of any profiler. Needs PyTorch and Transformers.

python serve.py
curl 'http://127.0.0.1:8000/?q=The+meaning+of+life+is'
"""

import argparse
import contextlib
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

MAX_PROMPT_TOKENS = 512


class Generator:
    def __init__(self, model: str, new_tokens: int) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(model)
        self.model = AutoModelForCausalLM.from_pretrained(model)
        self.new_tokens = new_tokens

    def complete(self, prompt: str) -> str:
        tokens = self.tokenizer(prompt, return_tensors="pt").input_ids[:, -MAX_PROMPT_TOKENS:]
        with torch.inference_mode():
            output = self.model.generate(
                tokens,
                attention_mask=torch.ones_like(tokens),
                max_new_tokens=self.new_tokens,
                do_sample=False,
                pad_token_id=self.tokenizer.eos_token_id,
            )
        return str(self.tokenizer.decode(output[0], skip_special_tokens=True))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    generator: Generator

    def do_GET(self) -> None:
        prompts = parse_qs(urlsplit(self.path).query).get("q")
        if not prompts:
            self.send_error(HTTPStatus.BAD_REQUEST, "Ask for /?q=PROMPT")
            return
        body = (self.generator.complete(prompts[0]) + "\n").encode()
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=8000, help="0 takes any free one")
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--new-tokens", type=int, default=8)
    options = parser.parse_args()
    Handler.generator = Generator(options.model, options.new_tokens)
    with ThreadingHTTPServer(("127.0.0.1", options.port), Handler) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"Listening on http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
