"""A home-made generation service, of the kind that people put in front of their own model."""

import asyncio
import json

from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from pydantic import BaseModel

SECONDS_PER_WORD = 0.02

app = FastAPI()
prompts = []


class Question(BaseModel):
    question: str
    max_new_tokens: int


@app.post("/generate")
async def generate(prompt: str, max_tokens: int = 4):
    """A plain argument is, to FastAPI, a query parameter."""
    prompts.append(prompt)
    await asyncio.sleep(SECONDS_PER_WORD * max_tokens)
    return {"text": " word" * max_tokens}


@app.post("/silent/generate")
async def generate_nothing():
    return {"text": ""}


@app.post("/ask")
async def ask(body: Question):
    async def events():
        for _ in range(body.max_new_tokens):
            await asyncio.sleep(SECONDS_PER_WORD)
            yield f"data: {json.dumps({'piece': {'answer': ' word'}})}\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


@app.get("/prompts")
async def seen_prompts():
    return prompts
