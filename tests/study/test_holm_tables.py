from support.questions import choose, number_of, questions, read_lines, write_lines

import voirdire


def test_spare_columns_do_not_change_a_headlines_verdict_or_fill_the_memo(server, tmp_path):
    server.script = lambda body: choose(body, right=body["model"] == "good" or number_of(body) >= 8)
    rows = read_lines(questions(tmp_path / "bare.jsonl", 40))
    write_lines(
        "spare.jsonl", [row | {"note": f"n{at}", "shelf": f"s{at % 9}"} for at, row in enumerate(rows)]
    )
    for file in ("bare.jsonl", "spare.jsonl"):
        [overall] = [c for c in voirdire.run(file, ["openai/good", "openai/poor"]).comparisons if not c.slice]
        assert overall.different and overall.p_holm == overall.p == 2 / 2**8
    voirdire.summarise(suite="spare", to="memo.md")
    memo = (tmp_path / "memo.md").read_text(encoding="utf-8")
    assert "by topic" in memo and "by note" not in memo and "clustered by" not in memo
