"""Level 1 questions made with no model."""

import json
import re
import subprocess
import sys
from collections import Counter

import pytest

from voirdire.api.generating import generate
from voirdire.suites.policy.authoring.blanks import may_be_one_body

ACT = """Ferry Safety Act

Section 1. Definitions
(a) "Crossing" means one journey of a vessel from the quay of one shore to the quay of the other shore;
(b) "Master" means whoever has command of a vessel while it carries paying passengers or their goods;
(c) "Season" means the months in which the river is free of ice and a timetable has been published; and
(d) "Tender" means any small boat that is carried aboard so as to bring people ashore in an emergency.

Section 2. Duties
The Minister of Transport shall publish a list of every licensed vessel, and of the route that it serves.
The Inspector of Hulls shall examine each vessel out of the water before it first carries any passenger.
The Registrar of Ships shall keep a record of each owner, and open it to anyone who asks to read it there.
The Commissioner of Police may detain a vessel whose crew appears unfit for duty through drink or fatigue.

Section 3. Time limits
An owner who sells a vessel must tell the buyer of each known defect by letter within 14 days of the sale.
A passenger who is hurt on board may bring a claim against the owner within 90 days of leaving the vessel.
An appeal against the refusal of a licence must be lodged with the county court within 30 days of it.
A damaged lifeboat must be repaired or replaced at the owner's own expense within 7 days of the inspection.
Such a notice lapses unless it has been served on the owner in person within 21 days of being signed.
"""
REGULATION = """渡船管理条例

第一条 渡船所有人转让渡船的，应当自合同签订之日起10日内将已知缺陷书面告知受让人。

第二条 乘客在渡运途中受到伤害的，可以自离船之日起60日内向渡船所有人提出赔偿请求。

第三条 申请人对不予许可的决定不服的，可以自收到通知之日起30日内申请复核并提交材料。

第四条 救生设备损坏的，渡船所有人应当自检验结束之日起5日内予以修复或者更换完毕。
"""


def masked(folder, to, **more):
    made = generate("policy", documents=folder, to=to, **more)
    return made, [json.loads(line) for line in to.read_text(encoding="utf-8").splitlines()]


def key_of(question):
    return question["options"]["ABCD".index(question["answer"])]


def check_against_documents(questions, folder):
    for question in questions:
        file = re.match(r".*?\.txt", question["explanation"])[0]
        text = "".join((folder / file).read_text(encoding="utf-8").split())
        stem = question["question"].split("“", 1)[1][:-1]
        fits = [o for o in question["options"] if "".join(stem.replace("____", o).split()) in text]
        assert fits == [key_of(question)]
        assert question["explanation"].endswith(f"“{stem.replace('____', fits[0])}”")
        assert question["source"] in question["question"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "acts").mkdir()
    (tmp_path / "acts/ferry.txt").write_text(ACT, encoding="utf-8")
    (tmp_path / "acts/渡船.txt").write_text(REGULATION, encoding="utf-8")
    return tmp_path / "acts"


def test_each_option_of_a_set_is_the_key_once(folder, tmp_path):
    made, questions = masked(folder, tmp_path / "q.jsonl")
    assert made.complete
    assert Counter((q["language"], q["task"]) for q in questions) == {
        ("en", "terminology"): 4,
        ("en", "organisations"): 4,
        ("en", "dates_and_articles"): 4,
        ("zh", "dates_and_articles"): 4,
    }
    assert Counter(option for q in questions for option in q["options"]) == dict.fromkeys(
        map(key_of, questions), 4
    )
    assert {q["written_by"] for q in questions} == {"masking (no model)"}
    check_against_documents(questions, folder)


def test_masking_loads_no_model_and_stores_nothing(folder, tmp_path):
    script = (
        "import sys; from voirdire.api.generating import generate;"
        "made = generate('policy', documents='acts', to='q.csv', count=99);"
        "print(made.written, made.complete, 'torch' in sys.modules, made.notes[0])"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "16 False False That is 16 of the 99 wanted. The material gives no more.\n"
    assert {path.name for path in tmp_path.iterdir()} == {"acts", "q.csv"}


def test_documents_with_one_first_line_are_named_by_their_files(folder, tmp_path):
    (folder / "ferry.txt").write_text(f"DRAFT\n{ACT}", encoding="utf-8")
    (folder / "渡船.txt").write_text(f"DRAFT\n{REGULATION}", encoding="utf-8")
    assert {q["source"] for q in masked(folder, tmp_path / "q.jsonl")[1]} == {"ferry", "渡船"}


@pytest.mark.parametrize(
    ("first", "second", "overlap"),
    [
        ("Director of OMB", "Director of the Office of Management and Budget", True),
        ("Secretary of State", "Secretary of Commerce", False),
        ("各级人民政府", "县级以上地方人民政府", True),
        ("国务院财政部门", "县级以上地方人民政府财政部门", False),
        ("国务院财政部门", "财政部门", True),
    ],
)
def test_names_that_could_both_be_right(first, second, overlap):
    assert may_be_one_body(first, second) is overlap


@pytest.mark.parametrize(("seed", "count"), [(0, None), (0, 200), (1, 200)])
def test_real_documents_give_200_questions_with_no_clue_in_the_options(shared, tmp_path, seed, count):
    made, questions = masked(shared / "policy_documents", tmp_path / "q.jsonl", seed=seed, count=count)
    assert made.complete and len(questions) >= 200
    assert made.audit.measure("options_only").value == pytest.approx(0.25, abs=0.05)
    check_against_documents(questions, shared / "policy_documents")
