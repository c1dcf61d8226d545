"""What the manual names exists: links, headings, files, commands, flags and settings."""

import re

import pytest

from harness import ROOT, inferspy

README = ROOT / "README.md"
PAGES = {page: page.read_text() for page in [README, *sorted((ROOT / "docs").glob("*.md"))]}
FENCED = re.compile(r"^```.*?^```", re.M | re.S)
FLAG = re.compile(r"(?<![\w-])--?[a-z][a-z-]*")
# Docker's, which pages name apart from their program.
FOREIGN_FLAGS = {"--cap-add", "--user"}


def prose(text):
    return FENCED.sub("", text)


def spans(text):
    return re.findall(r"`([^`\n]+)`", prose(text))


def code(text):
    """Each code span, and each line of a block."""
    lines = "\n".join(FENCED.findall(text)).splitlines() + re.findall(r"^    (.+)", text, re.M)
    return spans(text) + lines


def links(page):
    """Each relative link, as the file and the heading that it leads to."""
    for target in re.findall(r"\]\(([^)\s:]+)\)", prose(PAGES[page])):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def mentions(pattern, parts=code):
    """The page's name and the match, for each match in the manual."""
    found = [
        (page.name, match)
        for page, text in PAGES.items()
        for part in parts(text)
        for match in re.findall(pattern, part)
    ]
    assert found, pattern
    return found


@pytest.fixture(scope="module")
def flags():
    """Each command's flags, from its help."""
    commands = inferspy("--help", check=True).stdout.split("Commands:\n")[1].split("\n\n")[0]
    found = {"help": {"--man"}}
    for command in re.findall(r"^  (\w+)", commands, re.M):
        text = inferspy(command, "--help", check=True).stdout
        rows = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", text, re.M)
        found[command] = {flag for row in rows for flag in row if flag}
    return found


def test_links_lead_somewhere():
    broken = [
        (page.name, target.name, anchor)
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {target for target, _ in links(README)} == {README}


def test_files_exist():
    folders = "bench|cmake|docs|examples|packaging|requirements|scripts|src|tests|web"
    named = mentions(rf"(?<![\w./-])(?:{folders})/[\w./*-]+")
    examples_of_a_users = {"src/app.py"}
    assert [
        (page, path)
        for page, path in named
        if path not in examples_of_a_users and not any(ROOT.glob(path))
    ] == []


def test_make_has_the_goals():
    goals = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M)
    named = mentions(r"(?:^|sudo |&& )make ([a-z][\w-]*)")
    assert [(page, goal) for page, goal in named if goal not in goals] == []


def test_commands_take_the_flags_that_are_shown(flags):
    start = r"(?:^(?:\$ )?|sudo |build/|[(]|-- )inferspy(?:\.exe)?"
    wrong = []
    for page, (command, rest) in mentions(start + r" ([a-z]+)\b(?! +[a-z]+ {3})(.*)"):
        own_words = re.split(r" -- | \| [^-]| #|\)", rest)[0]
        if command not in flags or not set(FLAG.findall(own_words)) <= flags[command]:
            wrong.append((page, command, own_words))
    assert wrong == []


def test_flags_by_themselves_exist(flags):
    known = FOREIGN_FLAGS.union(*flags.values())
    named = mentions(r"^--[a-z][a-z-]*", spans)
    assert [(page, flag) for page, flag in named if flag not in known] == []


def test_every_flag_is_in_the_manual(flags):
    named = {flag for _, flag in mentions(FLAG)} | {"--help"}
    assert {flag for flag in set().union(*flags.values()) if flag.startswith("--")} <= named


def test_configurations_are_valid(tmp_path):
    blocks = mentions(re.compile(r"^```yaml\n(monitoring:.*?)^```", re.M | re.S), FENCED.findall)
    for page, block in blocks:
        (tmp_path / page).write_text(block)
        inferspy("serve", "--config", tmp_path / page, "--check", check=True)
