"""Reads a spreadsheet's cells, and saves them again in the ways that people do."""

import csv

import openpyxl


def cells_of(path):
    """Each sheet's rows of text."""
    if path.suffix != ".xlsx":
        with path.open(encoding="utf-8-sig", newline="") as file:
            return {"Sheet1": list(csv.reader(file, delimiter="\t" if path.suffix == ".tsv" else ","))}
    return {
        sheet.title: [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
        for sheet in openpyxl.load_workbook(path)
    }


def save(path, sheets, encoding="utf-8", **dialect):
    if path.suffix != ".xlsx":
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, **dialect).writerows(next(iter(sheets.values())))
        return path
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([None if cell == "" else cell for cell in row])
    book.save(path)
    return path


def save_untidily(stem, sheets, chance, *, one_table):
    """The same content under a title, with blank rows, other headings, columns moved, in some locale."""
    suffix = chance.choice([".csv", ".csv", ".xlsx"]) if one_table else ".xlsx"
    untidy = {}
    for name, (header, *rows) in chance.sample(list(sheets.items()), len(sheets)):
        if name == "How to fill this in":
            continue
        order = chance.sample(range(len(header)), len(header))
        spell = chance.choice([str.upper, str.title, lambda text: f" {text.replace('_', ' ')}:"])
        saved = [*[["Our set, 2027"], []][: chance.randrange(3)], [spell(header[at]) for at in order]]
        for row in rows:
            saved += [[""] * len(header)] * (chance.random() < 0.2)
            saved.append([_retyped(row[at], chance, suffix) for at in order])
        untidy[chance.choice([name, name.upper(), name.lower() + " "])] = saved
    return save(
        stem.with_suffix(suffix),
        untidy,
        chance.choice(["utf-8", "utf-8-sig"]),
        delimiter=chance.choice(",;\t"),
        lineterminator=chance.choice(["\n", "\r\n"]),
    )


def _retyped(cell, chance, suffix):
    if suffix == ".xlsx" and cell.removeprefix("-").isdecimal() and str(int(cell)) == cell:
        return int(cell)
    return cell.replace("\n", chance.choice(["\n", "\r\n"])) + " " * (chance.random() < 0.2)
