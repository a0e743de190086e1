"""The page in a real browser. Controls are found by role and name, as a screen reader does."""

import re

import pytest

from metacl import Predictor
from tests import toys
from tests.conftest import optional, skip_outside_ci
from tests.labelling.browser import CHROMIUM, launch
from tests.labelling.sittings import TOKEN, Tab, sitting

pytestmark = pytest.mark.filterwarnings("ignore::metacl.errors.MetaclWarning")
MARKUP = '<img src=x onerror="document.title=1">'
ARABIC = "أين طلبي؟ لم يصل بعد"


@pytest.fixture(scope="module")
def playwright():
    if not CHROMIUM:
        skip_outside_ci("chromium is not on PATH")
    module = optional("playwright.sync_api")
    module.expect.set_options(timeout=30_000)
    return module


@pytest.fixture(scope="module")
def browser(playwright):
    with playwright.sync_playwright() as driver:
        yield launch(driver)


class Person:
    def __init__(self, page, expect, tab):
        self.page, self.expect, self.tab = page, expect, tab

    def press(self, *keys, typed="", said):
        """Returns the text that was showing, once the page says that this was saved."""
        text = self.page.locator("#text").text_content()
        self.expect(self.page.get_by_role("combobox", name="Find or make")).to_be_focused()
        self.page.keyboard.type(typed)
        for key in keys:
            self.page.keyboard.press(key)
        self.expect(self.page.locator("#said")).to_have_text(f"Saved. {said}")
        return text

    def options(self):
        return self.page.get_by_role("option").locator(".name").all_text_contents()

    def click(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).click()


@pytest.fixture
def person(browser, playwright, tmp_path, bert):
    texts = [*toys.corpus(classes=3).texts, MARKUP, ARABIC, "x" * 900]
    file = toys.write_table(tmp_path / "export.csv", ([text] for text in texts), ["text"])
    with sitting(file, bert) as (_, url), browser.new_context() as context:
        page, errors, requested = context.new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requested.append(request.url))
        page.goto(f"{url}/?token={TOKEN}")
        playwright.expect(page.locator("#text")).not_to_be_empty()
        yield Person(page, playwright.expect, Tab(url, "another"))
    assert errors == []
    assert all(address.startswith((f"{url}/", "blob:")) for address in requested)


def test_labelling_from_the_keyboard(person):
    expected = {person.press("Enter", typed="refund", said="Labelled refund"): ["refund"]}
    expected[person.press("/", "2", "Enter", said="Labelled 2")] = ["2"]
    expected[person.press("Enter", typed="FUN", said="Labelled refund")] = ["refund"]
    for keys, at in [(["Enter"], 0), (["2"], 1), (["ArrowDown", "Enter"], 1)]:
        name = person.options()[at]
        expected[person.press(*keys, said=f"Labelled {name}")] = [name]
    expected[person.press("0", said="Labelled none of these")] = []
    skipped = person.press("ArrowRight", said="Skipped")
    person.press("Control+z", said="Undone: Skipped")
    person.expect(person.page.locator("#text")).to_have_text(skipped)

    person.page.get_by_label("Several labels a row").check()
    person.expect(person.page.get_by_role("listbox")).to_have_attribute(
        "aria-multiselectable", "true"
    )
    keys = ["1", "2", *"late", "Enter", "Enter"]
    expected[person.press(*keys, said="Labelled 2, late, refund")] = ["2", "late", "refund"]
    assert person.tab.labels() == expected
    person.press("ArrowLeft", said="Undone: Labelled 2, late, refund")
    person.page.reload()
    person.expect(person.page.locator("#text")).to_have_text(skipped)
    person.expect(person.page.locator("#labelled")).to_have_text("7")


def test_correcting_training_and_downloading(person, tmp_path):
    page, expect = person.page, person.expect
    first, *others = (person.press("Enter", typed=name, said=f"Labelled {name}") for name in "abc")
    none = person.press("0", said="Labelled none of these")

    person.click("Classes", "link")
    person.click("Rename: a")
    page.get_by_role("textbox", name="Name", exact=True).fill("b")
    person.click("Save")
    expect(page.get_by_role("dialog")).to_contain_text("There is a class “b” already")
    page.get_by_role("textbox", name="Name", exact=True).fill("alpha")
    person.click("Save")
    person.click("Merge: c")
    page.get_by_label("Move its rows into").select_option("b")
    person.click("Merge")
    person.click("2 examples: b")
    expect(page.locator("#row-list p")).to_have_text(others[::-1])
    page.get_by_role("button", name="Change").first.click()
    person.press("Enter", typed="alp", said="Labelled alpha")
    expect(page.locator("#row-list p")).to_have_text(others[:1])

    person.click("Model", "link")
    person.click("Train the model")
    expect(page.locator("#trained")).to_have_text("The model is up to date, with 4 rows.")
    model = Predictor.load(tmp_path / "model")
    assert dict(model.examples) == {first: "alpha", others[0]: "b", others[1]: "alpha", none: None}
    page.get_by_label("A sentence to try").fill("w20 w21")
    person.click("Predict")
    answer = model.predict(["w20 w21"])[0] or "none of these"
    expect(page.locator("#tried .name").first).to_have_text(answer, ignore_case=True)
    with page.expect_download() as download:
        person.click("Predictions as CSV")
    assert len(download.value.path().read_text("utf-8-sig").splitlines()) == 1 + 33


def test_any_text_stays_text_and_fits_a_narrow_window(person):
    page, expect = person.page, person.expect
    page.set_viewport_size({"width": 340, "height": 700})
    for text, direction in [(MARKUP, "ltr"), (ARABIC, "rtl"), ("x" * 150, "ltr")]:
        person.click("Rows", "link")
        page.get_by_label("Search the rows").fill(text)
        expect(page.locator("#found")).to_have_text("1 row")
        expect(page.locator("#row-list p")).to_contain_text(text)
        person.click("Label")
        expect(page.locator("#text")).to_contain_text(text)
        expect(page.locator("#text")).to_have_css("direction", direction)
        page.get_by_label("Find or make a class").fill(text)
        person.press("Enter", said=f"Labelled {text}")
        expect(page.get_by_label("Search the rows")).to_be_visible()
    for view in ("Label", "Classes", "Rows", "Model"):
        person.click(view, "link")
        expect(page.get_by_role("region", name=view, exact=True)).to_be_visible()
        assert page.locator("html").evaluate("root => root.scrollWidth <= root.clientWidth")
        assert page.locator("main img").count() == 0
        without_a_name = r"^ *- (button|checkbox|combobox|link|listbox|searchbox|textbox)( \[|:|$)"
        assert not re.search(without_a_name, page.locator("body").aria_snapshot(), re.MULTILINE)
    assert page.title() == "export.csv · metacl"


def test_the_page_says_so_when_a_label_was_not_saved(person):
    person.page.route("**/api/**", lambda route: route.abort())
    text = person.page.locator("#text").text_content()
    person.page.keyboard.press("0")
    person.expect(person.page.locator("#problem")).to_contain_text("nothing more is saved")
    person.expect(person.page.locator("#said")).to_be_empty()
    person.expect(person.page.locator("#text")).to_have_text(text)
