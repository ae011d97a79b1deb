"""Test clients, and readers for their responses."""

import html
import re

from django.test import Client
from rest_framework.test import APIClient

from models_app.services.tokens import issue_token


def make_session_client(user):
    client = Client()
    client.force_login(user)
    return client


def make_api_client(user):
    client = APIClient()
    client.credentials(HTTP_AUTHORIZATION=f"Bearer {issue_token(user, 'tests')[1]}")
    return client


def get_body(response):
    return b"".join(response.streaming_content) if response.streaming else response.content


def get_page_text(response):
    """Return the page's text, without tags and with whitespace collapsed."""
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.text)).split())
