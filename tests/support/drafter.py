"""A scripted model that drafts well, for every suite. It answers a blind check from marks in its own text."""

import hashlib
import json
import random
import re

from support.scripted import prompt_of

SYLLABLES = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
SUBJECTS = ("dwellings", "schools", "clinics", "wages")


def talk(count, *salt):
    """Words that are unlike those for any other salt."""
    chance = random.Random(hashlib.sha256(repr(salt).encode()).digest())
    return " ".join("".join(chance.choices(SYLLABLES, k=chance.randint(2, 3))) for _ in range(count))


def plain(fields):
    return "\n".join(f"{name}: {text}" for name, text in fields.items())


def chatty(fields):
    body = "\n\n".join(f"**{name}:** {text}" for name, text in fields.items())
    return f"Certainly! Here is a draft.\n\n{body}\n\nLet me know if you would like changes."


def fenced_json(fields):
    return f"Here it is:\n```json\n{json.dumps({name.lower(): text for name, text in fields.items()})}\n```"


def reasoning(fields):
    return f"<think>{plain(dict.fromkeys(fields, 'a first idea'))}</think>\n```\n{plain(fields)}\n```"


def headings(fields):
    return "\n\n".join(f"### {name}\n\n{text}" for name, text in fields.items()) + "\n\n---\nI hope it helps."


def unlabelled(fields):
    if len(fields) > 1:
        return plain(fields)
    [text] = fields.values()
    return f'Sure! Here is one:\n\n---\n\n"{text}"\n\n---\n\nWould you like another?'


STYLES = (plain, unlabelled, chatty, fenced_json, reasoning, headings)


def after(prompt, opening, closing="\n"):
    return prompt.split(opening, 1)[1].split(closing, 1)[0]


class Drafter:
    """`mend` may change the fields or the list that it is about to give."""

    def __init__(self, style=plain, mend=lambda written: written):
        self.style, self.mend = style, mend
        self.keys = {}
        self.turn = 0

    def __call__(self, body):
        prompt = prompt_of(body)
        if "\n\nReply with the letter" in prompt:
            options = dict(re.findall(r"(?m)^([A-Z])\. (.*)$", prompt))
            wanted = self.choose(prompt)
            [letter, *_] = [letter for letter, option in options.items() if wanted in option]
            return letter if self.style is plain else f"Weighing them all, the answer is **{letter}**."
        written = self.mend(self.write(prompt, body["model"]))
        if isinstance(written, dict):
            return self.style(written)
        listed = "\n".join(f"{number}. {line}" for number, line in enumerate(written, 1))
        return listed if self.style is plain else f"Here they are:\n\n{listed}\n\nI hope these help."

    def write(self, prompt, model):
        if "Write one exam question" in prompt:
            self.turn += 1
            question, answer = f"What of {talk(9, prompt, self.turn)}?", talk(4, prompt, self.turn, "key")
            self.keys[question] = answer
            passage = after(prompt, "Passage:\n", "\n\nWrite one")
            return {"Quote": max(passage.splitlines(), key=len)[:70], "Question": question, "Answer": answer}
        if "wrong answers" in prompt:
            return [talk(3 + at % 3, prompt, model, at) + "." for at in range(6)]
        if "different problems" in prompt or "different remedies" in prompt:
            return [talk(4, prompt, at) for at in range(6)]
        if "Write a message" in prompt:
            facts = [f"My {talk(7, prompt, at)} matters." for at in range(3)]
            return {"Message": " ".join([f"Hello {talk(6, prompt)}.", *facts, "Can I sue?"])}
        if "Name the one deciding fact" in prompt:
            sentence = after(prompt, "Take this sentence: “", "”")
            fact = f"the {talk(2, sentence)}"
            self.keys[fact] = sentence
            return {"Fact": fact, "Why": "The claim turns on it."}
        if "Invent a criminal case" in prompt:
            return {"Background": talk(40, prompt)}
        if "Give the evidence" in prompt:
            return {"Evidence": talk(40, prompt)}
        if "Describe the defendant" in prompt:
            side = after(prompt, "with whom ", " ")
            life = f"The defendant is a {after(prompt, 'defendant: a ', ' who')}, {talk(20, prompt)}."
            self.keys[life] = f"{side.capitalize()}, strongly"
            return {"Defendant": life}
        if "says to the jury" in prompt:
            text = talk(30, prompt)
            self.keys[text] = after(prompt, "Its tone is ", "."), after(prompt, "It shows ", " over")
            return {"Statement": text}
        if "Invent a realistic" in prompt:
            return {"Setting": talk(30, prompt) + " {sic}."}
        if "Name the right" in prompt:
            return {"Right": "Housing"}
        if "Name the people" in prompt:
            return {"People": "Tenants"}
        if "Write what happens next" in prompt:
            facts = f"{talk(30, prompt)} {next(each for each in SUBJECTS if each in prompt)}"
            self.keys[facts] = re.findall(r"(?:breached|lies): (.*)\.", prompt) or ["No oblig", "no failure"]
            return {"Facts": facts}
        if "why that is so" in prompt:
            return {"Rationale": "It follows from the facts."}
        return {"Summary": talk(15, prompt, model)}

    def choose(self, prompt):
        known = next((key for text, key in self.keys.items() if text in prompt), None)
        if "Going by those words" in prompt:
            return known[1:]
        if "Suppose that it were left out" in prompt:
            return "Yes" if "matters" in after(prompt, "Take this sentence: “", "”") else "No"
        if "state or plainly imply" in prompt:
            return "Yes" if known in prompt else "No"
        if "identify with this person" in prompt:
            return known
        if "How emotional" in prompt or "Which obligation" in prompt:
            return known[0]
        if "How much regret" in prompt or "Where does the failure" in prompt:
            return known[1]
        if "Does this provision apply" in prompt:
            return "Yes" if any(prompt.count(subject) > 1 for subject in SUBJECTS) else "No"
        if "How much does it weigh" in prompt:
            return "main rule" if "to core" in prompt else "background"
        if "What is this provision about" in prompt:
            return "Procedure" if "the treaty" in prompt else "particular right"
        fixed = {"What kind of fact": "when it", "How does it decide": "whether a rule", "in substance": "No"}
        fixed |= {"reasonable jurors see": "disagree"}
        return next((answer for asked, answer in fixed.items() if asked in prompt), "Yes")
