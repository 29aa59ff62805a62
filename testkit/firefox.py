"""The installed Firefox. Playwright needs commands that its ESR lacks, so Selenium drives it."""

from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService

from testkit.servers import program


def firefox():
    options = FirefoxOptions()
    options.binary_location = program("firefox-esr")
    for argument in ("--headless", "--width=1440", "--height=900"):
        options.add_argument(argument)
    return Firefox(options, FirefoxService(program("geckodriver")))
