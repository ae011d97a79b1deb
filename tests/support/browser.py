"""Playwright helpers for dashboard tests."""


def get_control(page, name):
    """Return a locator for the button or link with this accessible name."""
    return page.get_by_role("button", name=name, exact=True).or_(
        page.get_by_role("link", name=name, exact=True)
    )


def copy_session(client, page, server):
    """Copy the cookies of Django's test client into the browser context."""
    cookies = [
        {"name": name, "value": cookie.value, "url": server.url} for name, cookie in client.cookies.items()
    ]
    page.context.add_cookies(cookies)
