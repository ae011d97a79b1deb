import pytest
from django.core.management import CommandError, call_command

from models_app.services.tokens import authenticate_token


def test_create_api_token_prints_only_a_working_token(researcher, capsys):
    call_command("create_api_token", researcher.username)
    [token] = capsys.readouterr().out.splitlines()
    assert authenticate_token(token).owner == researcher


def test_create_api_token_rejects_unknown_user(db):
    with pytest.raises(CommandError, match="'nobody'"):
        call_command("create_api_token", "nobody")
