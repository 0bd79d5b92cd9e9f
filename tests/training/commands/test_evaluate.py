import json
import shutil
from html.parser import HTMLParser

import pytest
from scipy.stats import binomtest

from tests.command_line import call, refusal
from training.evaluation.summary import Rate

ODD_NAME = '<img src=x onerror="alert(1)">\n'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.addresses = "", []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def visits(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("visits")
    for label, source in {
        "0004": "live/0004/0004_01_06_03",
        "0007": "live/0007/0007_01_00_02",
        "strangers": "live/0012/0012_01_07_03",
        "spoofs": "print/0004/0004_01_01_02",
    }.items():
        shutil.copytree(data("nuaa") / source, folder / label / "visit")
    return folder


def evaluate(*arguments):
    result = call("facelatch", "evaluate", *arguments, "--fps", 5, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_each_kind_of_visit_is_counted(nuaa_site, visits):
    found = evaluate(nuaa_site.bundle, visits)
    rates = ("residents_admitted", "wrong_names", "strangers_admitted", "spoofs_admitted")
    counts = [(found[rate]["count"], found[rate]["total"]) for rate in rates]
    assert counts == [(2, 2), (0, 2), (0, 1), (0, 1)]
    assert evaluate(nuaa_site.bundle, visits, "--no-liveness")["spoofs_admitted"]["count"] == 1


def test_a_rehearsal_lists_the_leaver_and_the_reports_keep_names_as_text(
    nuaa_site, visits, models, tmp_path
):
    people = shutil.copytree(nuaa_site.people, tmp_path / "people")
    shutil.rmtree(people / "0007")
    (people / "0001").rename(people / ODD_NAME)
    (people / ODD_NAME / "broken.jpg").touch()
    bundle, reports = tmp_path / "bundle", [tmp_path / "train.html", tmp_path / "evaluate.html"]
    call(
        "facelatch",
        "train",
        people,
        "-o",
        bundle,
        "--models",
        models,
        "--report",
        reports[0],
        check=True,
    )
    found = evaluate(bundle, visits, "--against", nuaa_site.bundle, "--report", reports[1])
    assert [(change["label"], change["now_admitted"]) for change in found["changes"]] == [
        ("0007", False)
    ]
    for page, expected in zip(
        map(Page, reports), ("broken.jpg", "Newly refused: 0007"), strict=True
    ):
        assert expected in page.text
        assert ODD_NAME.strip() in page.text
        assert [address[:18] for address in page.addresses] == ["data:image/svg+xml"] * 2
    assert ODD_NAME.replace("\n", "\\n") in call("facelatch", "inspect", bundle).stdout


def test_an_empty_folder_of_visits_is_an_error(nuaa_site, tmp_path):
    assert "holds no visits" in refusal(call("facelatch", "evaluate", nuaa_site.bundle, tmp_path))


@pytest.mark.parametrize("count", [0, 3, 20])
def test_intervals_are_exact(count):
    interval = Rate.of(index < count for index in range(20)).interval
    assert interval == pytest.approx(tuple(binomtest(count, 20).proportion_ci()))
