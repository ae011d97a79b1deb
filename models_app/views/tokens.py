from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from models_app.addresses import build_public_url
from models_app.forms.tokens import TokenForm
from models_app.models import ApiToken
from models_app.services.tokens import issue_token
from models_app.views.base import researcher_action, researcher_page


@researcher_page
def token_list(request: HttpRequest) -> HttpResponse:
    form, secret = TokenForm(request.user, request.POST if request.method == "POST" else None), ""
    if form.is_valid():
        # No redirect, which would have to store the secret in a cookie or the session.
        _, secret = issue_token(request.user, form.cleaned_data["name"])
        form = TokenForm(request.user)
    tokens = ApiToken.objects.filter(owner=request.user.pk).order_by("-pk")
    context = {
        "form": form,
        "secret": secret,
        "tokens": tokens,
        "api_url": build_public_url(request, "/api/v1/"),
    }
    return render(request, "dashboard/tokens.html", context)


@researcher_action
def token_revoke(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(ApiToken, pk=pk, owner=request.user)
    token.delete()
    messages.success(request, f"The token “{token.name}” is revoked.")
    return redirect("token-list")
