"""A fake Prolific: the researcher API."""

import csv
import io
import json
import re
from decimal import Decimal
from typing import Any

from django.utils import timezone

from crowd.testing.prolific_state import ProlificState
from crowd.testing.server import FakeApiError, Record, Request, Response

ROUTES = {
    r"GET /projects/(\w+)/": "get_project",
    r"GET /projects/(\w+)/studies/": "list_studies",
    r"GET /workspaces/(\w+)/balance/": "get_balance",
    r"GET /filters/": "list_filters",
    r"GET /filter-sets/([\w-]+)/": "get_filter_set",
    r"POST /eligibility-count/": "count_eligible",
    r"POST /study-cost-calculator/": "calculate_cost",
    r"POST /studies/": "create_study",
    r"GET /studies/(\w+)/": "get_study",
    r"PATCH /studies/(\w+)/": "update_study",
    r"POST /studies/(\w+)/transition/": "transition_study",
    r"GET /studies/(\w+)/cost/": "get_study_cost",
    r"POST /studies/(\w+)/demographic-export/": "export_demographics",
    r"GET /submissions/": "list_submissions",
    r"POST /submissions/bulk-approve/": "approve_in_bulk",
    r"POST /submissions/bonus-payments/": "prepare_bonus",
    r"GET /submissions/(\w+)/": "get_submission",
    r"POST /submissions/(\w+)/transition/": "transition_submission",
    r"POST /submissions/(\w+)/request-return/": "request_return",
    r"POST /bulk-bonus-payments/(\w+)/pay/": "pay_bonus",
}
REQUIRED_STUDY_FIELDS = {
    **{"name": str, "description": str, "external_study_url": str, "prolific_id_option": str},
    **{"total_available_places": int, "estimated_completion_time": int, "reward": int},
    "completion_codes": list,
}
STUDY_LIST_FIELDS = ("id", "name", "internal_name", "status")
SUBMISSION_LIST_FIELDS = {  # the name in a list: the name in the detail
    **{name: name for name in ("id", "status", "started_at", "completed_at", "return_requested")},
    **{"participant_id": "participant", "study_code": "entered_code"},
}
STUDY_ACTIONS = {  # action: (source statuses, target status)
    "PUBLISH": (["UNPUBLISHED"], "PUBLISHING"),
    "PAUSE": (["ACTIVE"], "PAUSED"),
    "START": (["PAUSED", "AWAITING REVIEW"], "ACTIVE"),
    "STOP": (["ACTIVE", "PAUSED"], "COMPLETED"),
}
SELECT_FILTERS = {  # ID: (title, choices)
    "current-country-of-residence": ("Current Country of Residence", ["United Kingdom", "United States"]),
    "fluent-languages": ("Fluent languages", ["English", "French", "Spanish"]),
}
RANGE_FILTERS = {"age": ("Age", 18, 100), "approval_rate": ("Approval Rate", 0, 100)}
FILTER_SETS = {"adults": {"id": "adults", "filters": [{"filter_id": "age", "selected_range": {"lower": 21}}]}}
POPULATION_SIZE = 200_000  # each filter keeps a tenth
DEMOGRAPHICS_HEADER = (
    *("Submission id", "Participant id", "Status", "Started at", "Completion code"),
    *("Age", "Country of residence"),
)


class RequestError(FakeApiError):
    def __init__(self, detail: str | list[str] | dict[str, list[str]], status: int = 400) -> None:
        error = {"status": status, "error_code": 0, "title": "Request failed", "detail": detail}
        super().__init__(status, {"error": error})


def resolve_route(request: Request) -> tuple[str, tuple[str, ...]]:
    for pattern, operation in ROUTES.items():
        if match := re.fullmatch(pattern, f"{request.method} {request.path.removeprefix('/api/v1')}"):
            return operation, match.groups()
    return "", ()


def get_or_404(records: dict[str, Any], record_id: str) -> Record:
    if record_id not in records:
        raise RequestError("Not found.", 404)
    return records[record_id]


class FakeProlific(ProlificState):
    def get_operation(self, request: Request) -> str:
        return resolve_route(request)[0]

    def get_throttled_response(self) -> Response:
        return RequestError("Request was throttled.", 429).response

    def handle_api_request(self, request: Request) -> Any:
        self.run_deferred_jobs()
        if request.headers.get("Authorization") != f"Token {self.account['token']}":
            raise RequestError("Invalid token.", 401)
        operation, ids = resolve_route(request)
        if not operation:
            raise RequestError("Not found.", 404)
        return getattr(ResearcherApi(self), operation)(request.query | json.loads(request.body or "{}"), *ids)


class ResearcherApi:
    """The operations in ROUTES."""

    def __init__(self, prolific: FakeProlific) -> None:
        self.prolific = prolific

    def paginate(self, records: list[Record], params: Record) -> Record:
        number = int(params.get("page", 1))
        size = min(int(params.get("page_size", 20)), self.prolific.page_size)
        page = records[(number - 1) * size : number * size]
        if number > 1 and not page:
            raise RequestError("Invalid page.", 404)
        next_url = f"?page={number + 1}" if number * size < len(records) else None
        return {"results": page, "_links": {"next": {"href": next_url}}}

    def get_project(self, params: Record, project_id: str) -> Record:
        project = {"id": project_id, "title": "Rehearsal", "type": "PRIVATE", "workspace": "lab"}
        return get_or_404({self.prolific.account["project"]: project}, project_id)

    def get_balance(self, params: Record, workspace_id: str) -> Record:
        return {"currency_code": "USD", "available_balance": int(self.prolific.balance * 100)}

    def list_filters(self, params: Record) -> Record:
        selects = {
            filter_id: (title, {str(index): label for index, label in enumerate(labels)})
            for filter_id, (title, labels) in SELECT_FILTERS.items()
        }
        study_names = {study_id: study["name"] for study_id, study in self.prolific.studies.items()}
        selects["previous_studies_blocklist"] = ("Exclude participants from other studies", study_names)
        results: list[Record] = [
            {"filter_id": filter_id, "title": title, "type": "select", "choices": choices}
            for filter_id, (title, choices) in selects.items()
        ]
        results += [
            {"filter_id": filter_id, "title": title, "type": "range", "data_type": "integer"}
            | {"min": minimum, "max": maximum}
            for filter_id, (title, minimum, maximum) in RANGE_FILTERS.items()
        ]
        return {"results": results}

    def get_filter_set(self, params: Record, filter_set_id: str) -> Record:
        return get_or_404(FILTER_SETS, filter_set_id)

    def validate_filters(self, filters: list[Record]) -> None:
        definitions = {entry["filter_id"]: entry for entry in self.list_filters({})["results"]}
        for entry in filters:
            definition = get_or_404(definitions, entry["filter_id"])
            if definition["type"] == "select":
                is_valid = set(entry["selected_values"]) <= set(definition["choices"])
            else:
                bounds = entry["selected_range"].values()
                is_valid = all(definition["min"] <= bound <= definition["max"] for bound in bounds)
            if not is_valid:
                raise RequestError({"filters": [f"Invalid selection for {entry['filter_id']}."]})

    def count_eligible(self, params: Record) -> Record:
        self.validate_filters(params["filters"])
        count = POPULATION_SIZE // 10 ** len(params["filters"])
        return {"count": count if count >= 25 else 0}

    def calculate_cost(self, params: Record) -> Record:
        rewards = params["reward"] * params["total_available_places"]
        return {"total_cost": round(rewards * (1 + self.prolific.fee_rate))}

    def list_studies(self, params: Record, project_id: str) -> Record:
        studies = [study for study in self.prolific.studies.values() if study["project"] == project_id]
        rows = [{name: study[name] for name in STUDY_LIST_FIELDS} for study in studies]
        return self.paginate(rows, params)

    def create_study(self, params: Record) -> Response:
        field_types = REQUIRED_STUDY_FIELDS.items()
        if invalid := [name for name, kind in field_types if not isinstance(params.get(name), kind)]:
            raise RequestError({name: ["Missing or of the wrong type."] for name in invalid})
        if params.get("filters") and params.get("filter_set_id"):
            raise RequestError(["filters and filter_set_id cannot be combined."])
        self.validate_filters(params.get("filters", []))
        study_id = self.prolific.generate_object_id()
        self.prolific.studies[study_id] = params | {"id": study_id, "status": "UNPUBLISHED"}
        return Response.from_json(self.prolific.studies[study_id], 201)

    def get_study(self, params: Record, study_id: str) -> Record:
        return get_or_404(self.prolific.studies, study_id)

    def update_study(self, params: Record, study_id: str) -> Record:
        study = self.get_study(params, study_id)
        if params["total_available_places"] < study["total_available_places"]:
            raise RequestError({"total_available_places": ["Places can only be increased."]})
        study.update(params)
        if study["status"] == "COMPLETED":
            study["status"] = "ACTIVE"
        return study

    def transition_study(self, params: Record, study_id: str) -> Record:
        study, action = self.get_study(params, study_id), params["action"]
        source_statuses, target_status = STUDY_ACTIONS[action]
        if study["status"] not in source_statuses:
            raise RequestError(f"Cannot {action} a study that is {study['status']}.")
        if action == "PUBLISH":
            if self.calculate_cost(study)["total_cost"] > self.prolific.balance * 100:
                raise RequestError("Insufficient funds.")
            self.prolific.defer_job(lambda: study.update(status="ACTIVE"))
        study["status"] = target_status
        self.prolific.stop_if_full(study)
        return study

    def get_study_cost(self, params: Record, study_id: str) -> Record:
        external_ids = {row["participant"] for row in self.prolific.get_study_submissions(study_id)}
        transfers = [transfer for transfer in self.prolific.transfers if transfer.external_id in external_ids]

        def build_breakdown(kind: str) -> Record:
            rows = [transfer for transfer in transfers if transfer.kind == kind]
            totals = {"rewards": sum(row.amount for row in rows), "fees": sum(row.fee for row in rows)}
            totals["tax"] = 0
            return {name: {"amount": int(total * 100), "currency": "USD"} for name, total in totals.items()}

        return {"rewards": build_breakdown("reward"), "bonuses": build_breakdown("bonus")}

    def export_demographics(self, params: Record, study_id: str) -> Response:
        writer = csv.writer(output := io.StringIO())
        writer.writerow(DEMOGRAPHICS_HEADER)
        for index, row in enumerate(self.prolific.get_study_submissions(study_id)):
            values = [row[name] for name in ("id", "participant", "status", "started_at", "entered_code")]
            demographics = (
                ["CONSENT_REVOKED"] * 2 if row["status"] == "RETURNED" else [20 + index % 50, "Fiji"]
            )
            writer.writerow([*values, *demographics])
        return Response(200, output.getvalue(), {"Content-Type": "text/csv"})

    def list_submissions(self, params: Record) -> Record:
        submissions = self.prolific.get_study_submissions(self.get_study(params, params["study"])["id"])
        if params.get("ordering") != "started_at":  # otherwise the order can change between pages
            self.prolific.rng.shuffle(submissions)
        page = self.paginate(submissions, params)
        results = [
            {name: row[key] for name, key in SUBMISSION_LIST_FIELDS.items()} | {"has_siblings": False}
            for row in page["results"]
        ]
        return page | {"results": results}

    def get_submission(self, params: Record, submission_id: str) -> Record:
        return get_or_404(self.prolific.submissions, submission_id)

    def transition_submission(self, params: Record, submission_id: str) -> Record:
        submission, action = self.get_submission(params, submission_id), params["action"]
        if submission["status"] == {"APPROVE": "APPROVED", "REJECT": "REJECTED"}[action]:
            pass  # a repeat is ignored
        elif submission["status"] != "AWAITING REVIEW":
            raise RequestError(f"Cannot {action} a submission that is {submission['status']}.")
        elif action == "REJECT":
            if len(params.get("message", "")) < 100 or not params.get("rejection_category"):
                raise RequestError("A rejection needs a category and a message of 100 characters.")
            submission["status"], self.prolific.rejections[submission_id] = "REJECTED", params
        elif not self.prolific.approve_submission(submission):
            raise RequestError("Insufficient funds.")
        return {name: submission[name] for name in ("id", "status", "participant", "study_id", "started_at")}

    def approve_in_bulk(self, params: Record) -> str:
        submissions = [self.get_submission(params, pk) for pk in params["submission_ids"]]

        def approve_submissions() -> None:
            for submission in submissions:
                if submission["status"] == "AWAITING REVIEW":
                    self.prolific.approve_submission(submission)

        self.prolific.defer_job(approve_submissions)
        return "The approvals are in progress."

    def request_return(self, params: Record, submission_id: str) -> Record:
        submission = self.get_submission(params, submission_id)
        if submission["status"] != "AWAITING REVIEW" or not params.get("request_return_reasons"):
            raise RequestError("A return request needs a reason, and a submission that awaits review.")
        submission["return_requested"] = timezone.now().isoformat()
        return {name: submission[name] for name in ("id", "status", "participant", "return_requested")}

    def prepare_bonus(self, params: Record) -> Response:
        prolific = self.prolific
        submissions = {
            row[key]: row
            for row in prolific.get_study_submissions(params["study_id"])
            if row["participant"] not in prolific.unpayable_ids
            for key in ("id", "participant")
        }
        lines = [line.split(",") for line in params["csv_bonuses"].splitlines()]
        if invalid_ids := [payee_id for payee_id, _ in lines if payee_id not in submissions]:
            raise RequestError({"csv_bonuses": [f"{payee_id} cannot be paid." for payee_id in invalid_ids]})
        bonus_id = prolific.generate_object_id()
        bonuses = [(submissions[payee_id], Decimal(amount)) for payee_id, amount in lines]
        prolific.prepared_bonuses[bonus_id] = bonuses
        cents = int(sum(amount for _, amount in bonuses) * 100)
        fees = round(cents * prolific.fee_rate)
        totals = {"amount": cents, "fees": fees, "vat": 0, "total_amount": cents + fees}
        return Response.from_json({"id": bonus_id, "study": params["study_id"], **totals}, 201)

    def pay_bonus(self, params: Record, bonus_id: str) -> Response:
        """Like the real API, this is asynchronous and not idempotent."""
        prolific, bonuses = self.prolific, self.prolific.prepared_bonuses[bonus_id]
        if sum(amount for _, amount in bonuses) * (1 + prolific.fee_rate) > prolific.balance:
            raise RequestError("Insufficient funds.")
        prolific.concurrent_bonus_count += bool(prolific.pending_bonus_count)
        prolific.pending_bonus_count += 1

        def pay_bonuses() -> None:
            prolific.pending_bonus_count -= 1
            for submission, amount in bonuses:
                prolific.pay_bonus(submission, amount)

        prolific.defer_job(pay_bonuses)
        return Response.from_json("The bonuses will be paid.", 202)
