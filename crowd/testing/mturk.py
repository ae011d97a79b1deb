"""A fake Mechanical Turk: the requester API, and a minimal participant site."""

import json
import re
import string
import time
from collections.abc import Iterator, Mapping
from decimal import Decimal
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, urlencode
from xml.etree.ElementTree import ParseError, fromstring
from xml.sax.saxutils import escape

from botocore import xform_name
from botocore.model import ServiceModel
from botocore.session import get_session

from crowd.recruiters.mturk.adapter import PREVIEW_ASSIGNMENT_ID
from crowd.testing.server import FakeApiError, FakePlatform, Record, Request, Response

ID_ALPHABET = string.ascii_uppercase + string.digits
ANSWER_TEMPLATE = (
    '<?xml version="1.0" encoding="ASCII"?><QuestionFormAnswers xmlns="http://mechanicalturk.amazonaws.com/'
    'AWSMechanicalTurkDataSchemas/2005-10-01/QuestionFormAnswers.xsd"><Answer><QuestionIdentifier>code'
    "</QuestionIdentifier><FreeText>{}</FreeText></Answer></QuestionFormAnswers>"
)
HIT_FIELDS = (
    *("Title", "Description", "Reward", "Question", "MaxAssignments", "RequesterAnnotation"),
    *("AssignmentDurationInSeconds", "AutoApprovalDelayInSeconds", "QualificationRequirements"),
)
SHAPE_TYPES: dict[str, Any] = {
    **{"structure": dict, "list": list, "string": str, "boolean": bool},
    **{"integer": int, "long": int, "timestamp": int | float},
}
INSUFFICIENT_FUNDS = ("InsufficientFunds", "This Requester has insufficient funds in their account.")


class RequestError(FakeApiError):
    def __init__(self, code: str, message: str) -> None:
        data = {"__type": "RequestError", "Message": message, "TurkErrorCode": f"AWS.MechanicalTurk.{code}"}
        super().__init__(400, data)


class FakeMTurk(FakePlatform):
    name = "Mechanical Turk"
    fee_rate = Decimal("0.2")

    def __init__(self, account: Mapping[str, str], seed: int = 0) -> None:
        super().__init__(account, seed)
        self.hits: dict[str, Record] = {}
        self.available_assignment_ids: dict[str, list[str]] = {}  # by HIT ID
        self.accepted_assignments: dict[str, Record] = {}
        self.submitted_assignments: dict[str, Record] = {}
        self.bonuses: list[Record] = []
        self.request_tokens: dict[str, str] = {}

    def generate_participant_id(self) -> str:
        return "A" + self.generate_id(ID_ALPHABET, 13)

    def count_free_slots(self, hit: Record) -> int:
        return len(self.available_assignment_ids[hit["HITId"]]) if hit["Expiration"] > time.time() else 0

    def accept_assignment(self, external_id: str, hit: Record | None = None) -> str:
        hit_id = (hit or next(filter(self.count_free_slots, self.hits.values())))["HITId"]
        assignment_id = self.available_assignment_ids[hit_id].pop()
        assignment = {"AssignmentId": assignment_id, "WorkerId": external_id, "HITId": hit_id}
        self.accepted_assignments[assignment_id] = assignment
        return assignment_id

    def return_assignment(self, assignment_id: str) -> None:
        """The next participant gets the same assignment ID."""
        hit_id = self.accepted_assignments.pop(assignment_id)["HITId"]
        self.available_assignment_ids[hit_id].append(assignment_id)

    def submit_assignment(self, assignment_id: str, code: str) -> None:
        assignment = self.accepted_assignments.pop(assignment_id)
        self.submitted_assignments[assignment_id] = assignment | {
            "AssignmentStatus": "Submitted",
            "AutoApprovalTime": time.time() + self.hits[assignment["HITId"]]["AutoApprovalDelayInSeconds"],
            "Answer": ANSWER_TEMPLATE.format(escape(code).encode("ascii", "xmlcharrefreplace").decode()),
        }

    def approve_submission(self, assignment: Record) -> bool:
        reward = Decimal(self.hits[assignment["HITId"]]["Reward"])
        if is_paid := self.transfer_money(assignment["WorkerId"], "reward", reward):
            assignment["AssignmentStatus"] = "Approved"
        return is_paid

    def run_auto_approval(self) -> None:
        for assignment in self.submitted_assignments.values():
            if assignment["AssignmentStatus"] == "Submitted":
                self.approve_submission(assignment)

    def get_operation(self, request: Request) -> str:
        return request.headers.get("X-Amz-Target", "").rpartition(".")[2]

    def get_throttled_response(self) -> Response:
        return Response.from_json({"__type": "ThrottlingException", "message": "Rate exceeded"}, 400)

    def handle_api_request(self, request: Request) -> Any:
        if f"Credential={self.account['key_id']}/" not in request.headers.get("Authorization", ""):
            raise FakeApiError(400, {"__type": "UnrecognizedClientException", "message": "Invalid token."})
        operation, params = self.get_operation(request), json.loads(request.body)
        validate_input(operation, params)
        result = getattr(RequesterApi(self), xform_name(operation))(params) or {}
        output_shape = get_service_model().operation_model(operation).output_shape
        if violations := list(find_violations(result, output_shape, operation)):
            raise ValueError(f"The fake's response violates the service model: {violations}")
        return result

    def handle_page_request(self, request: Request) -> Response:
        hit, form = self.hits.get(request.query.get("hitId", "")), dict(parse_qsl(request.body.decode()))
        if request.path == "/mturk/externalSubmit" and form.get("assignmentId") in self.accepted_assignments:
            self.submit_assignment(form["assignmentId"], form.get("code", ""))
            return self.render_page("submitted.html")
        if hit and request.path == "/question":
            return Response.from_html(fromstring(hit["Question"]).findtext("{*}HTMLContent", ""))
        if hit and request.path == "/accept" and request.method == "POST" and self.count_free_slots(hit):
            external_id = self.generate_participant_id()
            assignment_id = self.accept_assignment(external_id, hit)
            query = {"hitId": hit["HITId"], "workerId": external_id, "assignmentId": assignment_id}
            return Response(303, headers={"Location": f"hit?{urlencode(query)}"})
        if hit and request.path == "/hit":
            query = {"assignmentId": PREVIEW_ASSIGNMENT_ID, "turkSubmitTo": self.account["worker_site"]}
            query |= request.query
            return self.render_page("hit.html", hit=hit, query=query, query_string=urlencode(query))
        listings = [
            (hit["Title"], hit["Reward"], slot_count, f"hit?hitId={hit_id}")
            for hit_id, hit in self.hits.items()
            if (slot_count := self.count_free_slots(hit))
        ]
        return self.render_page("listings.html", listings=listings)


class RequesterApi:
    """The API operations, under their boto3 names."""

    def __init__(self, mturk: FakeMTurk) -> None:
        self.mturk = mturk

    def paginate(self, result_key: str, records: list[Record], params: Record) -> Record:
        start = int(params.get("NextToken", 0))
        page = records[start : start + min(params.get("MaxResults", 10), self.mturk.page_size)]
        # Like the real API, return a token with every non-empty page, including the last.
        token = {"NextToken": str(start + len(page))} if page else {}
        return {result_key: page, "NumResults": len(page), **token}

    def find_hit(self, params: Record) -> Record:
        if params["HITId"] not in self.mturk.hits:
            raise RequestError("HITDoesNotExist", f"Hit {params['HITId']} does not exist.")
        return self.mturk.hits[params["HITId"]]

    def find_assignment(self, params: Record, required_status: str = "") -> Record:
        assignment = self.mturk.submitted_assignments.get(params["AssignmentId"])
        if assignment is None or assignment["WorkerId"] != params.get("WorkerId", assignment["WorkerId"]):
            raise RequestError("AssignmentDoesNotExist", f"No assignment {params['AssignmentId']} exists.")
        if required_status and assignment["AssignmentStatus"] != required_status:
            raise RequestError("InvalidAssignmentState", f"This operation needs status {required_status}.")
        return assignment

    def get_account_balance(self, params: Record) -> Record:
        return {"AvailableBalance": f"{self.mturk.balance:.2f}"}

    def create_hit(self, params: Record) -> Record:
        mturk, token = self.mturk, params.get("UniqueRequestToken", "")
        if token and token in mturk.request_tokens:
            raise RequestError("HitAlreadyExists", f"The HIT {mturk.request_tokens[token]} already exists.")
        try:
            fromstring(params["Question"])
        except ParseError as error:
            raise RequestError("XMLParseError", str(error)) from None
        if len(params["Question"].encode()) > 65_535:
            raise RequestError("QuestionTooLarge", "The question is too large.")
        if mturk.balance < Decimal(params["Reward"]) * params["MaxAssignments"]:
            raise RequestError(*INSUFFICIENT_FUNDS)
        hit_id = mturk.request_tokens[token] = mturk.generate_id(ID_ALPHABET, 30)
        assignment_ids = [mturk.generate_id(ID_ALPHABET, 30) for _ in range(params["MaxAssignments"])]
        mturk.available_assignment_ids[hit_id] = assignment_ids
        hit = {"HITId": hit_id, "Expiration": time.time() + params["LifetimeInSeconds"]}
        mturk.hits[hit_id] = hit | {field: params[field] for field in HIT_FIELDS if field in params}
        return {"HIT": mturk.hits[hit_id]}

    def get_hit(self, params: Record) -> Record:
        mturk, hit = self.mturk, self.find_hit(params)
        is_pending = any(row["HITId"] == hit["HITId"] for row in mturk.accepted_assignments.values())
        inactive_status = "Unassignable" if is_pending else "Reviewable"
        details = {
            "HITStatus": "Assignable" if mturk.count_free_slots(hit) else inactive_status,
            # A rejected assignment is not offered again.
            "NumberOfAssignmentsAvailable": len(mturk.available_assignment_ids[hit["HITId"]]),
        }
        return {"HIT": hit | details}

    def list_hits(self, params: Record) -> Record:
        return self.paginate("HITs", list(self.mturk.hits.values()), params)

    def update_expiration_for_hit(self, params: Record) -> None:
        self.find_hit(params)["Expiration"] = params["ExpireAt"]

    def list_assignments_for_hit(self, params: Record) -> Record:
        hit_id = self.find_hit(params)["HITId"]
        records = [row for row in self.mturk.submitted_assignments.values() if row["HITId"] == hit_id]
        return self.paginate("Assignments", records, params)

    def approve_assignment(self, params: Record) -> None:
        if not self.mturk.approve_submission(self.find_assignment(params, "Submitted")):
            raise RequestError(*INSUFFICIENT_FUNDS)

    def reject_assignment(self, params: Record) -> None:
        assignment = self.find_assignment(params, "Submitted")
        assignment.update(AssignmentStatus="Rejected", RequesterFeedback=params["RequesterFeedback"])

    def send_bonus(self, params: Record) -> None:
        mturk, token = self.mturk, params.pop("UniqueRequestToken", "")
        self.find_assignment(params)
        if token and token in mturk.request_tokens:
            raise RequestError("DuplicateCall", f"Request {mturk.request_tokens[token]} used this token.")
        if not mturk.transfer_money(params["WorkerId"], "bonus", Decimal(params["BonusAmount"])):
            raise RequestError(*INSUFFICIENT_FUNDS)
        mturk.request_tokens[token] = mturk.generate_id(ID_ALPHABET, 20)
        mturk.bonuses.append(params)

    def list_bonus_payments(self, params: Record) -> Record:
        bonuses = [bonus for bonus in self.mturk.bonuses if bonus["AssignmentId"] == params["AssignmentId"]]
        return self.paginate("BonusPayments", bonuses, params)


@cache
def get_service_model() -> ServiceModel:
    return get_session().get_service_model("mturk")


def validate_input(operation: str, params: Any) -> None:
    """Validate against botocore's service model, which boto3 itself enforces only in part."""
    input_shape = get_service_model().operation_model(operation).input_shape
    if violations := list(find_violations(params, input_shape, operation)):
        raise FakeApiError(400, {"__type": "ValidationException", "message": "; ".join(violations)})


def find_violations(value: Any, shape: Any, path: str) -> Iterator[str]:
    limits = shape.metadata
    if not isinstance(value, SHAPE_TYPES[shape.type_name]):
        yield f"{path} is not a {shape.type_name}"
    elif shape.type_name == "structure":
        yield from (f"{path}.{name} is missing" for name in shape.required_members if name not in value)
        for name, member in value.items():
            if name in shape.members:
                yield from find_violations(member, shape.members[name], f"{path}.{name}")
            else:
                yield f"{path}.{name} is unknown"
    elif shape.type_name == "list":
        for member in value:
            yield from find_violations(member, shape.member, path)
    else:
        size = len(value) if isinstance(value, str) else value
        if not limits.get("min", size) <= size <= limits.get("max", size):
            yield f"{path} is out of range"
        if value not in limits.get("enum", [value]) or not re.search(limits.get("pattern", ""), str(value)):
            yield f"{path} is not an allowed value"
