"""Markdown and plain text as documents."""

import pytest

from voirdire import InputError
from voirdire.assistants.documents.folder import read_folder
from voirdire.files.documents import read_document

MATTER = '---\ndate: 2027\ntitle: "Dog Act"\n---\n'
BODY = "## Fees\nA licence is free.\n````sh\n# no heading\n```\n# nor this\n````\n## Leads\nUse one.\n"


@pytest.mark.parametrize(
    ("opening", "title", "line"),
    [
        (MATTER, "Dog Act", 12),
        (MATTER + "\n# Dogs\n", "Dogs", 14),
        ("---\ndate: 2027\n---\nDogs\n", "Dogs", 12),
    ],
)
def test_front_matter_is_no_title_and_code_has_no_headings(tmp_path, opening, title, line):
    (tmp_path / "dogs.md").write_text(opening + BODY)
    fees, leads = read_folder(tmp_path).passages
    assert (fees.title, fees.section, leads.section, leads.position) == (
        title,
        "Fees",
        "Leads",
        f"line {line}",
    )
    assert "# nor this" in fees.text and "2027" not in fees.text


def test_text_between_two_rules_is_kept(tmp_path):
    (path := tmp_path / "dogs.md").write_text(text := "---\nA licence is free.\n---\nUse a lead.")
    assert read_document(path) == text


def test_a_document_in_another_encoding_is_not_sent_to_excel(tmp_path):
    (path := tmp_path / "bees.txt").write_text("养蜂管理条例", "gbk")
    with pytest.raises(InputError, match=r"Save it again as UTF-8\.$"):
        read_document(path)
