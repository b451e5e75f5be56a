"""Make data/answers.csv: two small public models answer questions about made-up passages.

It needs PyTorch and Transformers, and downloads about 550 MB from Hugging Face.
"""

import csv
import random
from pathlib import Path

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

MODELS = {"t5": "google-t5/t5-small", "flan": "google/flan-t5-small"}
THINGS = ["lamp", "kettle", "clock", "basket", "ladder", "mirror", "teapot", "radio"]
PLACES = ["attic", "cellar", "kitchen", "garage", "garden shed", "hall"]
COLOURS = ["red", "green", "blue", "yellow", "black", "white"]

choose, rows = random.Random(0).sample, []
for passage in range(50):
    (one, other), (first, second, third), colours = (
        choose(THINGS, 2),
        choose(PLACES, 3),
        choose(COLOURS, 2),
    )
    text = (
        f"The {colours[0]} {one} was in the {first}, and the {colours[1]} {other} was in the "
        f"{second}. Later the {one} was moved to the {third}."
    )
    questions = [
        ("stated", f"What colour is the {other}?", colours[1]),
        ("stated", f"Where is the {other}?", second),
        ("changed", f"Where is the {one} now?", third),
        ("changed", f"Where was the {one} before it was moved?", first),
    ]
    for kind, question, answer in questions:
        prompt = f"question: {question} context: {text}"
        rows.append({"passage": passage, "kind": kind, "prompt": prompt, "answer": answer})

for name, address in MODELS.items():
    tokenizer, model = (
        AutoTokenizer.from_pretrained(address),
        AutoModelForSeq2SeqLM.from_pretrained(address),
    )
    prompts = tokenizer([row["prompt"] for row in rows], return_tensors="pt", padding=True)
    outputs = tokenizer.batch_decode(
        model.generate(**prompts, max_new_tokens=12), skip_special_tokens=True
    )
    for row, output in zip(rows, outputs, strict=True):
        row[name] = output

with open(
    Path(__file__).parent / "data" / "answers.csv", "w", newline="", encoding="utf-8"
) as file:
    writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
