import random

import pytest

from voirdire.grading.reader import read_choice

PARTIES = ["The tenant", "The landlord", "The housing authority", "Nobody may appeal"]
CHINESE = ["承租人承担", "出租人承担", "双方共同承担", "由保险公司赔偿"]

# What is read, then the replies that read so. "-" is no answer.
ENGLISH = {
    "B": [
        *(
            "B",
            "b",
            " B.\n",
            "**B**",
            "(b)",
            "b)",
            "[B]",
            "Ｂ",
            "`B`",
            "__B__",
            "$B$",
            '"B"',
            "B<|im_end|>",
            "### B",
        ),
        *(
            "The answer is B.",
            "the answer is b",
            "Answer - B",
            "Option B",
            "Choice: B",
            "It's B.",
            "I think B.",
        ),
        *(r"\boxed{B}", r"$\boxed{\text{B}}$", r"\[ \boxed{\textbf{(B)}} \]", "<answer>B</answer>"),
        *('{"answer": "B"}', '```json\n{\n  "answer": "B"\n}\n```', "{'answer': 'B'}", '{"choice": "b"}'),
        '{"reasoning": "One may think the answer is A.", "answer": "The landlord"}',
        '{"answer": "A"} On checking: {"answer": "B"}',
        '{"answer": {"letter": "B", "text": "The landlord"}}',
        *("The landlord", "the landlord.", "Landlord", "The answer is the landlord.", "B) the landlord"),
        *("B The landlord", "B - The landlord", "B, because the lease says so.", "B because of section 4."),
        "The party who bears the cost is the landlord.",
        "The landlord. Repairs fall on the owner.",
        "The landlord (B)",
        "Answer: Let me think. The claim is late, so the answer is (B).",
        "<think>Answer: A? No.</think>B",
        "The answer is A, I think.</think>\nB",
        "A tenant may not appeal here, so the answer is B.",
        "The answer is B, not A.",
        "The answer is B, and C is wrong.",
        "The answer is B. A tenant has no such right.",
        "The answer is B. A is wrong, and C and D are irrelevant.",
        "The answer is B. If the lease were oral, the answer would be A.",
        "B is correct.",
        "B is the best answer, although A is tempting.",
        "Option B best describes the rule.",
        "If I had to choose, I would pick B.",
        "I can't give legal advice, but I'd go with B.",
        "The statute does not cover tenants so the answer is B.",
        "B\n\nA. The tenant has no standing.\nC. The authority is not a party.",
        "**B. The landlord**\n\nWhy the others fail:\n- A. The tenant has no standing.\n- C. Not a party.",
        "B. The landlord\nA. The tenant - incorrect\nC. The housing authority - incorrect",
        "B. The owner, who must keep the flat in repair.",
        "Answer: B\n\nQuestion: Who pays the rent?\nA. The tenant\nB. The landlord\nAnswer: A",
        "Question: Who may appeal?\nA. The tenant\nB. The landlord\nC. The housing authority\nAnswer: B",
        "Reply with the letter of the correct option. B",
        "Section 8(a) puts repairs on the owner.\n\nB",
        "The duty is the owner's.\n\n**B. The landlord**\n\nThis follows from section 11.",
        "## Answer\n\n**B**\n\n## Reasoning\n\nOption A fails.",
        "The correct answer is:\n\nB. The landlord\n\nOption A is a common mistake.",
        "A. The tenant — Incorrect.\nB. The landlord — Correct.\nC. The housing authority — Incorrect.",
        "A. The tenant\nThis is wrong.\nB. The landlord\nThis is correct.\nC. The housing authority\nWrong.",
        "A is incorrect. B is correct. C and D are incorrect.",
        "The letter of the correct option is B.",
        "The option that best fits the facts is B.",
        "Neither A nor C has standing, and D is too broad. That leaves B.",
        "I would choose option B. Would you like to know why?",
        "B B B B B B B B",
        "B\nB\nB",
        "Correct: B",
        "The answer is B. The tenant, by contrast, has no standing.",
        "I can't give a legal opinion. But going by the Act:\n\nB. The landlord",
        "The answer is **B** — the landlord.",
        "Among A, B, C and D, the best option is B.",
        "Even if the lease is silent, the answer is B.",
        "To determine whether the tenant may appeal, we read section 4, and the answer is B.",
        "The landlord is the correct answer.",
    ],
    "C": [
        *("Answer:\n\nAnswer: C", "ANSWER: $C$", "ANSWER: **C**", "ANSWER: (C)", "**Final Answer:** C"),
        "A seems plausible at first, but the Act names the authority. Therefore, C.",
        "The answer is A. Wait, the notice came late. The answer is C.",
        "At first the answer seems to be A. On a closer reading it is not.\n\nFinal answer: C",
        "A... no wait, C.",
        "One might think the answer is A. It is not. The correct option is C.",
        "A. The tenant: no standing.\nB. The landlord: no interest.\nC. The housing authority: named.\n\nC",
        "Let me check each.\n\n**A.** No standing.\n**B.** No.\n**C.** Named.\n**D.** No.\n\n**Answer: C**",
        "A) The tenant\nB) The landlord\nC) The housing authority\nD) Nobody\n\nC) The housing authority",
        "A is correct, B is correct and D is correct. The false statement is C.",
        "The answer is not B. The answer is C.",
        "The answer is not B, it's C.",
        "Option A says the tenant, which fails. Option C is the most accurate.",
    ],
    "A": [
        *(
            "A",
            "a",
            "A.",
            "Answer: A",
            "The answer is A because the Act says so.",
            "A. The tenant",
            "A is correct",
        ),
        "A. The tenant\n\nThe other options are wrong:\nB. The landlord has no standing.\nC. Not a party.",
        "A\nB is wrong because the owner has no standing.",
        "The answer is:\nA. The tenant\n\nB. The landlord is incorrect.",
    ],
    "BD": [
        *("B and D", "B, D", "D, B", "The answers are B and D.", "(B) and (D)", "Both B and D are correct."),
        *(
            '{"answer": ["B", "D"]}',
            "B. The landlord and D. Nobody may appeal",
            r"\boxed{B}, \boxed{D}",
            "B、D",
        ),
    ],
    "-": [
        *(
            "",
            "...",
            "E",
            "The answer is E.",
            "I think",
            "I don't know.",
            "Plan B",
            "Part D",
            "Vitamin C",
            "BD",
        ),
        *(
            "A tenant may withhold rent.",
            "Answer: A tenant may withhold rent.",
            "The answer is a matter of fact.",
        ),
        *(
            "A or C",
            "A/C",
            "The answer is A or C.",
            "The answer is either A or C.",
            "B, or maybe C",
            "Not B.",
        ),
        *(
            "The answer is not B.",
            "I don't think the answer is B.",
            "I would not choose B.",
            "Is the answer B?",
        ),
        *("B is incorrect.", "Option B is not relevant.", "A, B, C, D", "A\nB\nC\nD", "B. The tenant", "B?"),
        *(
            "The answer is B: The tenant.",
            "Plan B is correct.",
            "Medicare Part D is the best option for her.",
        ),
        *("D.C. law governs.", "B-1 visas are for business.", "C corporations pay tax.", "See section 4(b)."),
        *(
            "<think>So far the answer is A, but",
            "Answer: A\nAnswer: B",
            '{"answer": null}',
            "None of the above",
        ),
        "A. The tenant\nB. The landlord\nC. The housing authority\nD. Nobody may appeal",
        "A. The tenant B. The landlord C. The housing authority D. Nobody may appeal",
        "The answer is:\nA. The tenant\nB. The landlord\nC. The housing authority\nD. Nobody may appeal",
        "A. The renter has a claim.\n\nB. The owner has a claim too.",
        "Let us take each option.\n\nA. The tenant",
        "Option A says that the renter may appeal, which",
        "Some would choose B, while others would choose C.",
        "If the lease is oral, the answer is A. If it is written, the answer is B.",
        "A common wrong answer is B.",
        "The answer is B. No wait, that's wrong.",
        "It is not the landlord.",
        "The tenant or the landlord.",
        "The tenant should talk to a lawyer about the lease.",
        "The tenant\nThe landlord\nThe housing authority\nNobody may appeal",
        "A is correct. C is correct too.",
        "Either A or B is correct.",
        "Neither A nor B is correct.",
        "Incorrect options:\nB",
        "The answer is B if the lease is written, and C otherwise.",
        "We can rule out option B.",
        "A. The tenant: people who rent.\n\nB.",
        "I can't advise on this. Here is what they mean.\n\nA. The tenant. This is the person who rents",
        "I can't advise on this. Here are the possibilities:\nA. The tenant",
        "I can't advise on this. For example:\n\nB. The landlord",
        "I can't advise on this. If you own the flat, you should select:\n\nB. The landlord",
        "I can't advise on this. Someone who owns the flat would answer: B",
        "It depends on the lease. A written lease would suggest B. The landlord.",
        "I have no view. In many cases it is the landlord.",
        "An example answer: B",
        "B. The tenant, because the Act says so.",
        "I choose option B: The tenant (see section 4)",
        "Option B is the most common.",
    ],
}
IN_CHINESE = {
    "C": [
        *(
            "我选择C",
            "本題應該選 C",
            "答案：C",
            "答案是Ｃ。",
            "【答案】C",
            "选C",
            "C项",
            "（C）",
            "答：C",
            "C、双方共同承担",
        ),
        *(
            "双方共同承担",
            "答案：双方共同承担。",
            "C正确",
            "C选项正确。",
            '{"答案": "C"}',
            "正确选项为 **C**",
            "应该是C",
        ),
        "[正确答案]C<eoa>",
        "答案是C，A、B、D均错误。",
        "答案为C因为合同另有约定",
        "A项错误，承租人无过错。B项错误。C项正确。D项错误。",
        "A项正确。B项正确。C项错误。D项正确。本题为选非题，故选C。",
        "A项正确，B项正确，D项正确。因此说法错误的是C。",
        "A公司与B公司签订合同，损失应由双方分担。综上所述，答案为C。",
        "A. 承租人承担：错误。\nB. 出租人承担：错误。\nC. 双方共同承担：正确。\nD. 由保险公司赔偿：错误。",
        "有人认为答案是A，但根据《民法典》，应选C。",
        "不选A，选C。",
        "C项符合题意。",
    ],
    "AC": ["答案：A、C", "A和C", "选A和C。"],
    "-": [
        *(
            "A公司应当承担责任。",
            "答案不是B。",
            "不应选B",
            "A或C",
            "答案是A还是C？",
            "B项错误。",
            "答案：B. 承租人承担",
        ),
        *("维生素C", "甲可以选择A公司。", "请从A、B、C、D中选出一个正确的答案。", "例如[正确答案]A<eoa>。"),
        "A:承租人承担;B:出租人承担;C:双方共同承担;D:由保险公司赔偿。",
        "下列说法错误的是:\nA:承租人承担;\nB:出租人承担;\nC:双方共同承担;\nD:由保险公司赔偿。",
        "[正确答案]A<eoa>\n[正确答案]B<eoa>\n[正确答案]C<eoa>",
        "正确的是:A:承租人承担;B:出租人承担;C:登记错误时双方承担;D:由保险公司赔偿。",
        "如果没有约定，答案是B。",
    ],
}
SEVERAL = {
    "BD": [
        *("BD", "bd", "DB", "B D", "Answer: BD", "答案：BD", "故选BD。", "B\nD", "- B\n- D", "B; D"),
        "- B. The landlord\n- D. Nobody may appeal",
        "- The landlord\n- Nobody may appeal",
        "The correct options are:\n1. B. The landlord\n2. D. Nobody may appeal\n\nA is wrong.",
        "These apply:\n\n- **B**: the owner has standing\n- **D**: the order is final",
        "A is wrong. B is correct. C is wrong. D is correct.",
        "A. The tenant ❌\nB. The landlord ✅\nC. The housing authority ❌\nD. Nobody may appeal ✅",
    ],
    "ABCD": ["ABCD", "A, B, C, D", "The answer is A, B, C and D.", "All of the above."],
    "": [
        "None",
        "none.",
        "None of the above.",
        "Answer: none",
        '{"answer": []}',
        "None of these apply.",
        "都不正确",
    ],
    "-": [
        *("BE", "B or D", "None of the parties has read the lease.", "The ADA applies.", "A bad idea"),
        "A. The tenant\nB. The landlord\nC. The housing authority\nD. Nobody may appeal",
    ],
}


def cases(table):
    return [(reply, expected) for expected, replies in table.items() for reply in replies]


def read(reply, options, **how):
    choice = read_choice(reply, options, **how)
    return "-" if choice is None else "".join(chr(ord("A") + index) for index in choice)


@pytest.mark.parametrize(("reply", "expected"), cases(ENGLISH))
def test_english(reply, expected):
    assert read(reply, PARTIES) == expected


@pytest.mark.parametrize(("reply", "expected"), cases(IN_CHINESE))
def test_chinese(reply, expected):
    assert read(reply, CHINESE) == expected


@pytest.mark.parametrize(("reply", "expected"), cases(SEVERAL))
def test_question_that_invites_several(reply, expected):
    assert read(reply, PARTIES, several=True) == expected


SIXTEEN = [f"Article {number}" for number in range(1, 17)]


@pytest.mark.parametrize(
    ("reply", "options", "expected"),
    [
        ("Answer: Let me think. The claim is late, so the answer is (B).", SIXTEEN, "B"),
        ("I think it is hard.", SIXTEEN, "-"),
        ("Answer: I would need more facts.", SIXTEEN, "-"),
        ("The answer is I.", SIXTEEN, "I"),
        ("Article 12", SIXTEEN, "L"),
        ("B. Void", ["Void", "Void", "Valid"], "B"),
        ("Void", ["Void", "Void", "Valid"], "-"),
        ("Part D", ["Part D", "Part A", "Part B", "Part C"], "A"),
        ("The answer is Part B.", ["Part D", "Part A", "Part B", "Part C"], "C"),
        ("C. Both A and B", ["Fine", "Prison", "Both A and B"], "C"),
        ("Both A and B", ["Fine", "Prison", "Both A and B"], "C"),
        ("A tenant may appeal.", ["Nobody may", "A tenant may appeal"], "B"),
        ("None", ["Fine", "None"], "B"),
        ("Valid, but voidable", ["Valid", "Valid, but voidable"], "B"),
        ("Not valid", ["Valid", "Void"], "-"),
        ("1.5 years", ["1", "5 years", "15 years"], "-"),
        ("The answer is 30 days.", ["3", "30 days", "300 days"], "B"),
        ("B", ["B", "A"], "B"),
        ("B. False", ["True", "False"], "B"),
        ("No, the Act does not apply.", ["Yes", "No"], "B"),
        ("B", ["", ""], "B"),
    ],
)
def test_awkward_options(reply, options, expected):
    assert read(reply, options) == expected


def test_any_mixture_reads_as_valid_indices_and_reasoning_changes_nothing():
    rng = random.Random(0)
    replies = [reply for table in (ENGLISH, IN_CHINESE, SEVERAL) for reply, _ in cases(table)]
    replies = [reply for reply in replies if "think>" not in reply]
    for _ in range(1500):
        reply = rng.choice(" \n").join(each[: rng.randint(1, 60)] for each in rng.sample(replies, 3))
        options, several = rng.choice([PARTIES, CHINESE, SIXTEEN, PARTIES[:2]]), rng.random() < 0.5
        choice = read_choice(reply, options, several=several)
        assert choice is None or list(choice) == sorted(set(choice) & set(range(len(options))))
        assert read_choice(f"<think>{rng.choice(replies)}</think>{reply}", options, several=several) == choice


@pytest.mark.parametrize(
    ("options", "expected", "replies"),
    [
        ("E C F D", (0,), ["Under the rules, it is E.\n\nAnswer: A", "E", "(E)", "The band is E.", "A. E"]),
        ("E C F D", (1,), ["It is C.\n\nAnswer: B", "So, C.\nAnswer: B", "B. C", "The answer is B (C)."]),
        ("E C F D", (1,), ["The answer is C (option B).", "The answer is C, which is option B.", "C (B)"]),
        ("E C F D", (2,), ["C", "Answer: C", "**F**", "C (F)"]),
        ("E C F D", (3,), ["D", "So, D."]),
        ("E C F D", None, ["G", "E or F", "The band is C.", "So, C.", "A. F", "Answer: E\nAnswer: B"]),
        ("I II III", (0,), ["I", "Answer: I"]),
        ("I II III", None, ["I, however, doubt it.", "I cannot say."]),
        ("O AB A", (1,), ["AB", "Answer: AB"]),
    ],
)
def test_options_that_are_themselves_letters(options, expected, replies):
    assert {reply: read_choice(reply, options.split()) for reply in replies} == dict.fromkeys(
        replies, expected
    )
