"""The page in a real browser. Controls are found by role and name, as a screen reader does."""

import re

import pytest

from metacl import FewShotClassifier, Predictor
from tests import toys
from tests.conftest import optional, skip_outside_ci
from tests.labelling.browser import CHROMIUM, launch
from tests.labelling.sittings import TOKEN, Tab, sitting

pytestmark = pytest.mark.filterwarnings("ignore::metacl.errors.MetaclWarning")
MARKUP = '<img src=x onerror="document.title=1">'
ARABIC = "iPhone أين طلبي؟ لم يصل بعد"
ENTER_AS_THE_NEXT_ROW_SHOWS = """() => new MutationObserver((_, observer) => {
    observer.disconnect();
    setTimeout(() => {
        const key = new KeyboardEvent("keydown", {key: "Enter", bubbles: true});
        document.activeElement.dispatchEvent(key);
        window.hasBounced = true;
    });
}).observe(document.getElementById("text"), {childList: true})"""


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
    """Someone at one tab. `tab` is another tab, which reads what the server has saved."""

    def __init__(self, page, expect, tab):
        self.page, self.expect, self.tab = page, expect, tab
        self.text, self.find = page.locator("#text"), page.get_by_role("combobox", name="Find or")
        self.expect(self.text).not_to_be_empty()

    def press(self, *keys, typed="", said):
        """Returns the text that was showing, once the page says that this was saved."""
        text = self.text.text_content()
        self.page.keyboard.press("Shift")  # so that no key counts as the bounce of an earlier one
        self.page.keyboard.type(typed)
        with self.page.expect_response(lambda response: response.request.method == "POST"):
            for key in keys:
                self.page.keyboard.press(key)
        self.sees(f"Saved. {said}")
        return text

    def make(self, name):
        return self.press("Shift+Enter", typed=name, said=f"Labelled {name} (a new class)")

    def sees(self, notice):
        self.expect(self.page.locator("#said")).to_have_text(notice)

    def options(self):
        return self.page.get_by_role("option").locator(".name").all_text_contents()

    def click(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).click()

    def at(self, page):
        return Person(page, self.expect, self.tab)

    def hold_answers(self):
        """Keeps each answer from the server until its route, in the returned list, is continued."""
        held = []
        self.page.route("**/api/answer", lambda route: held.append(route))
        return held


@pytest.fixture
def classes():
    """Those that are known beforehand. A test can take it as a parameter."""
    return {}


@pytest.fixture
def texts():
    return [*toys.corpus(classes=3).texts, MARKUP, ARABIC, "x" * 900]


@pytest.fixture
def person(browser, playwright, tmp_path, bert, classes, texts):
    file = toys.write_table(tmp_path / "export.csv", ([text] for text in texts), ["text"])
    with sitting(file, bert, classes) as (_, url), browser.new_context() as context:
        page, errors, requested = context.new_page(), [], []
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("request", lambda request: requested.append(request.url))
        page.goto(f"{url}/?token={TOKEN}#label")
        yield Person(page, playwright.expect, Tab(url, "another"))
    assert errors == []
    assert all(address.startswith((f"{url}/", "blob:")) for address in requested)


def test_labelling_from_the_keyboard(person):
    expected = {
        person.press("Enter", typed="refund", said="Labelled refund (a new class)"): ["refund"]
    }
    expected[person.press("/", *"2fa", "ArrowDown", "Enter", said="Labelled 2fa (a new class)")] = [
        "2fa"
    ]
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
    keys = ["1", "2", *"late", "Shift+Enter", "Enter"]
    expected[person.press(*keys, said="Labelled 2fa, late (a new class), refund")] = [
        "2fa",
        "late",
        "refund",
    ]
    assert person.tab.labels() == expected
    person.press("ArrowLeft", said="Undone: Labelled 2fa, late (a new class), refund")
    person.page.reload()
    person.expect(person.page.locator("#text")).to_have_text(skipped)
    person.expect(person.page.locator("#labelled")).to_have_text("7")
    person.press("Shift+ArrowLeft", said="Redone: Labelled 2fa, late (a new class), refund")
    assert person.tab.labels() == expected


def test_correcting_training_and_downloading(person, tmp_path):
    page, expect = person.page, person.expect
    first, *others = map(person.make, "abc")
    none = person.press("0", said="Labelled none of these")

    person.click("Classes", "link")
    person.click("Edit: a")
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
    expect(person.find).to_be_focused()
    person.press("Enter", typed="alp", said="Labelled alpha")
    expect(page.locator("#row-list p")).to_have_text(others[:1])

    person.click("Model", "link")
    person.click("Train the model")
    expect(page.locator("#trained")).to_have_text("The model is up to date, with 4 rows.")
    model = Predictor.load(tmp_path / "model")
    assert dict(model.examples) == {
        first: ("alpha",),
        others[0]: ("b",),
        others[1]: ("alpha",),
        none: (),
    }
    page.get_by_label("A sentence to try").fill("w20 w21")
    person.click("Predict")
    answer = model.predict(["w20 w21"])[0] or "none of these"
    expect(page.locator("#tried .name").first).to_have_text(answer, ignore_case=True)
    with page.expect_download() as download:
        person.click("Predictions as CSV")
    assert len(download.value.path().read_text("utf-8-sig").splitlines()) == 1 + 33


@pytest.mark.parametrize("classes", [{"refund": "money back, " * 30 + "the end"}])
def test_any_text_stays_text_and_fits_a_narrow_window(person):
    page, expect = person.page, person.expect
    page.set_viewport_size({"width": 340, "height": 700})
    description = page.get_by_role("option").locator(".hint")
    assert description.evaluate(
        "box => box.scrollWidth <= box.clientWidth && box.clientWidth > 200"
    )
    for text, direction in [(MARKUP, "ltr"), (ARABIC, "rtl"), ("x" * 150, "ltr")]:
        person.click("Rows", "link")
        page.get_by_label("Search the rows").fill(text)
        expect(page.locator("#found")).to_have_text("1 row")
        expect(page.locator("#row-list p")).to_contain_text(text)
        person.click("Label")
        expect(page.locator("#text")).to_contain_text(text)
        expect(page.locator("#text")).to_have_css("direction", direction)
        page.get_by_label("Find or make a class").fill(text)
        person.press("Shift+Enter", said=f"Labelled {text} (a new class)")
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


@pytest.mark.parametrize("classes", [dict.fromkeys(["refund", "late", "lost"], "")])
def test_a_double_click_or_a_bouncing_key_acts_once(person):
    page = person.page

    def double_click(control, said):
        """The second click comes when the first has changed the page."""
        control.click()
        person.sees(f"Saved. {said}")
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)

    changes = []
    page.on("request", lambda sent: sent.method == "POST" and changes.append(sent.url))
    double_click(page.get_by_role("option").first, f"Labelled {person.options()[0]}")
    double_click(page.get_by_role("button", name="None of these"), "Labelled none of these")
    page.evaluate(ENTER_AS_THE_NEXT_ROW_SHOWS)
    person.press("Enter", said=f"Labelled {person.options()[0]}")
    page.wait_for_function("() => window.hasBounced")
    person.click("Classes", "link")
    rows = person.tab.counts()["late"]
    removed = "Removed the class late" + (f" from {rows} row(s)" if rows else "")
    double_click(page.get_by_role("button", name="Remove: late"), removed)
    person.click("Model", "link")
    assert [address.rsplit("/", 1)[1] for address in changes] == [*["answer"] * 3, "remove"]
    assert list(person.tab.counts()) == ["lost", "refund"]


@pytest.mark.parametrize("classes", [dict.fromkeys(["relevant", "unsubscribe", "not spam"], "")])
def test_a_class_is_not_found_by_its_opposite(person):
    for typed in ("irrelevant", "subscribe", "spam"):
        person.find.fill(typed)
        assert person.options() == [typed]
        person.expect(person.page.locator("#accept")).to_be_disabled()
    person.find.fill("no")
    assert "None of these" not in person.options()
    person.find.fill("")
    person.press("Enter", typed="relevent", said="Labelled relevant")


@pytest.mark.parametrize("classes", [dict.fromkeys(map(str, range(100, 140)), "")])
def test_removing_a_class_far_down_the_list_shows_its_undo(person):
    person.click("Classes", "link")
    person.click("Remove: 139")
    person.sees("Saved. Removed the class 139")
    person.expect(person.page.locator("#undo")).to_be_in_viewport()


@pytest.mark.parametrize("classes", [dict.fromkeys("12345", "")])
def test_a_digit_means_the_class_of_that_number(person):
    expected = {person.press(key, said=f"Labelled {key}"): [key] for key in "53142"}
    # With a class 10, the digit 1 could begin either.
    person.tab.post("make-class", name="10")
    person.expect(person.page.get_by_role("option")).to_have_count(6)
    for name in ("10", "1", "2"):
        expected[person.press("Enter", typed=name, said=f"Labelled {name}")] = [name]
    assert person.tab.labels() == expected


@pytest.mark.parametrize("classes", [{"refund": ""}])
def test_a_duplicated_tab_is_another_tab_and_a_reopened_one_goes_on(person):
    context, address = person.page.context, person.page.url
    with context.expect_page() as opened:
        person.page.evaluate("void window.open(location.href)")  # copies the session storage
    twin = person.at(opened.value)
    assert twin.text.text_content() != person.text.text_content()
    undone = person.press("Enter", said="Labelled refund")
    kept, latest = (twin.press("0", said="Labelled none of these") for _ in range(2))
    person.press("ArrowLeft", said="Undone: Labelled refund")
    person.expect(person.page.get_by_role("button", name="Undo")).to_be_disabled()
    person.expect(person.text).to_have_text(undone)
    assert person.tab.labels() == {kept: [], latest: []}

    twin.page.close()
    (page := context.new_page()).goto(address)
    person.at(page).press("ArrowLeft", said="Undone: Labelled none of these")
    assert person.tab.labels() == {kept: []}

    person.tab.label(undone, "late")
    person.expect(person.page.locator("#reason")).to_contain_text("labelled late")
    person.expect(person.text).to_have_text(undone)


@pytest.mark.parametrize("classes", [{"refund": ""}])
def test_a_renaming_keeps_a_description_from_another_tab_and_the_keys_go_on(person):
    page = person.page
    person.click("Classes", "link")
    person.click("Edit: refund")
    page.get_by_role("textbox", name="Name", exact=True).fill("repay")
    person.tab.edit("refund", description="money back")
    person.click("Save")
    person.expect(page.get_by_role("dialog")).to_contain_text("changed elsewhere")
    person.expect(page.get_by_label("Description")).to_have_value("money back")
    person.press("Enter", said="Renamed refund to repay")
    assert [each["description"] for each in person.tab.get()["classes"]] == ["money back"]
    person.press("ArrowLeft", said="Undone: Renamed refund to repay")


@pytest.mark.parametrize("classes", [{"refund": "money back", "delivery": "", "level 1": ""}])
def test_typing_finds_a_class_and_makes_none_by_accident(person):
    for typed, name in [
        ("money", "refund"),
        ("refnud", "refund"),
        ("delivry", "delivery"),
        ("none", "none of these"),
    ]:
        person.press("Enter", typed=typed, said=f"Labelled {name}")
    person.page.keyboard.type("level 2")
    person.page.keyboard.press("Enter")
    person.expect(person.page.get_by_text("No class matches")).to_be_visible()
    assert person.tab.counts() == {"delivery": 1, "level 1": 0, "refund": 2}
    person.press("Shift+Enter", said="Labelled level 2 (a new class)")


@pytest.mark.parametrize("classes", [{f"class {letter}": "" for letter in "abcdefghijklmnopqrst"}])
def test_ticks_are_in_view_and_typing_again_keeps_them(person):
    page = person.page
    page.get_by_label("Several labels a row").check()
    person.expect(page.get_by_text("Nothing is ticked")).to_be_visible()
    last = person.options()[-1]
    for _ in range(2):
        page.keyboard.type(last)
        page.keyboard.press("Enter")
        person.expect(page.get_by_role("button", name=f"Untick {last}")).to_be_in_viewport()
    person.press("Enter", said=f"Labelled {last}")
    for key in ("1", "1", "Enter"):
        page.keyboard.press(key)
    person.expect(page.locator("#problem")).to_contain_text("Tick a class")
    assert list(person.tab.labels().values()) == [[last]]


@pytest.mark.parametrize(("classes", "texts"), [({"refund": ""}, ["w1", "w2", "w3"])])
def test_the_keys_work_wherever_the_focus_is(person):
    person.click("Label", "link")
    person.press("Enter", said="Labelled refund")
    person.press("Tab", "1", said="Labelled refund")
    last = person.press("Tab", "Tab", "0", said="Labelled none of these")
    person.expect(person.page.get_by_text("Every row has an answer")).to_be_visible()
    person.press("ArrowLeft", said="Undone: Labelled none of these")
    person.expect(person.text).to_have_text(last)
    person.press("Enter", typed="ref", said="Labelled refund")


@pytest.mark.parametrize("classes", [{"refund": "", "late": ""}])
def test_a_slow_save_shows_and_keeps_the_letters_typed_meanwhile(person):
    held = person.hold_answers()
    person.page.clock.install()
    first = person.text.text_content()
    person.page.keyboard.type("ref\nla\nte")
    person.sees("Saving…")
    person.expect(person.find).to_have_value("late")
    person.page.clock.fast_forward(5000)
    person.expect(person.page.locator("#problem")).to_contain_text("Still saving")
    held[0].continue_()
    person.page.unroute("**/api/answer")
    person.sees("Saved. Labelled refund")
    person.expect(person.find).to_have_value("late")
    second = person.press("Enter", said="Labelled late")
    assert len(held) == 1
    assert person.tab.labels() == {first: ["refund"], second: ["late"]}


@pytest.mark.parametrize(("classes", "texts"), [({"refund": ""}, [f"w{n}" for n in range(80)])])
def test_the_list_of_rows_keeps_its_place(person):
    page, items = person.page, person.page.locator("#row-list li")
    person.click("Rows", "link")
    person.click("Show more")
    person.expect(items).to_have_count(80)
    text = items.nth(65).locator("p").text_content()
    items.nth(65).get_by_role("button").click()
    person.expect(person.find).to_be_focused()
    person.expect(person.text).to_have_text(text)
    person.press("Enter", said="Labelled refund")
    person.expect(items.nth(65).locator(".chip")).to_have_text("refund")
    person.expect(items.nth(65)).to_be_in_viewport()
    person.expect(items.nth(65).get_by_role("button")).to_be_focused()
    assert page.evaluate("scrollY") > 1000


def test_the_page_follows_a_model_that_another_command_changes(person, tmp_path, bert, texts):
    page, expect = person.page, person.expect
    classifier = FewShotClassifier(bert, steps=0).fit([texts[0], "w98", "w99"], ["a", "b", "b"])
    classifier.save(tmp_path / "model")
    expect(page.get_by_role("complementary")).to_contain_text(
        re.compile(r"1 of 33 rows\s+and 2 examples from outside this file")
    )
    person.click("Model", "link")
    expect(page.locator("#trained")).to_have_text("The model is up to date, with 3 rows.")
    classifier.edit(rename={"a": "c"}).save(tmp_path / "model")
    expect(page.locator("#counts .name")).to_have_text(["b", "c"])
    page.get_by_label("A sentence to try").fill(texts[0])
    person.click("Predict")
    expect(page.locator("#tried .name")).to_have_text(["c", "b"])
    person.tab.edit("b", description="words")
    expect(page.locator("#trained")).to_have_text("Changed since it was trained: 1 class.")


def test_an_old_address_says_what_to_do(person):
    person.page.goto(person.page.url.replace(TOKEN, "an-earlier-token"))
    person.expect(person.page.get_by_role("paragraph")).to_contain_text("Open the address")


@pytest.mark.parametrize("texts", [[f"{MARKUP} w{n}" for n in range(12)] + toys.corpus(3).texts])
def test_without_classes_the_page_opens_on_groups_and_one_action_accepts_one(person):
    page = person.page
    page.goto(page.url.removesuffix("#label"))
    group = page.locator("#group-list li", has_text=MARKUP).first
    person.expect(group).to_be_visible()
    offered = person.tab.get()["groups"]
    left_out, *ticked = group.locator("bdi").all_text_contents()
    group.get_by_role("checkbox").first.uncheck()
    group.get_by_role("textbox").fill("pictures")
    group.get_by_role("button", name="Accept the group").dblclick()
    person.sees("Saved. Accepted a group as pictures (a new class)")
    assert person.tab.labels() == {text: ["pictures"] for text in ticked}
    person.expect(page.get_by_role("checkbox", name=left_out, exact=True)).to_have_count(0)

    page.get_by_role("button", name="Undo").click()
    person.expect(page.locator("#group-list li")).to_have_count(len(offered))
    assert (person.tab.labels(), person.tab.counts()) == ({}, {})
    assert page.title() == "export.csv · metacl"
