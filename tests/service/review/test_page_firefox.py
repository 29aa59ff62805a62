"""The main paths, in Firefox."""

from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains, Keys

from testkit.firefox import firefox
from testkit.images import save
from testkit.review_page import review
from testkit.servers import until


def test_sign_in_upload_judge_note_undo_search_overview_and_sign_out(service, blank, tmp_path):
    files = [save(tmp_path / f"{n}.dcm", blank(AccessionNumber=f"A{n}")) for n in range(3)]
    with firefox() as browser:

        def find(selector, text=""):
            def found():
                nodes = browser.find_elements("css selector", selector)
                return [node for node in nodes if text in node.get_property("textContent")]

            return until(found, ignore=WebDriverException)[0]

        def shows(result):
            find("main[aria-busy=false]:has(.judging:not([aria-disabled])) .facts", result["id"])

        def press(*keys):
            ActionChains(browser).send_keys(*keys).perform()

        browser.get(f"{service.url}/#/upload")
        find("input[type=password]").send_keys(service.tokens["ann"], Keys.ENTER)
        find("input[type=file]").send_keys("\n".join(map(str, files)))
        find(".summary", "3 flagged")
        first, second, third = service.results()

        find("nav a", "Worklist").click()
        find("main[aria-busy=false] .card img")
        press("s")
        shows(first)
        assert find("img.preview").size["height"] > 300
        press("n", "check dose", Keys.ENTER)
        find(".notes p", "check dose")
        press("c")
        shows(second)
        press("d")
        shows(third)
        press("z")
        shows(second)
        labels = [review(service, result)["label"] for result in (first, second, third)]
        assert labels == ["outlier", None, None]

        accession = service.http.get(f"/v1/worklist/{third['id']}").json()["accession_number"]
        find("input[type=search]").send_keys(accession, Keys.ENTER)
        shows(third)
        find("nav a", "Overview").click()
        find(".tile b", "100.0%")
        find("#account button", "Sign out").click()
        assert find("input[type=password]").is_displayed()
