"""Opening a repo on the Hub to push to."""

from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus

from huggingface_hub import HfApi
from huggingface_hub.errors import HfHubHTTPError, HFValidationError

from .rows import InputError, first_line

Token = str | bool | None


@contextmanager
def reporting(repo_id: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except HFValidationError:
        raise InputError(f"{repo_id!r} cannot name a repo; write it as USER/NAME") from None
    except Exception as error:  # the client's transports share no base class
        status = error.response.status_code if isinstance(error, HfHubHTTPError) else None
        is_refused = status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
        advice = "run `hf auth login` with a token that may write there" if is_refused else "mend that or wait"
        problem = first_line(error)
        raise InputError(f"cannot push to {repo_id} ({problem}). Nothing is lost: {advice}, and push again") from error


def open_repo(repo_id: str, repo_type: str = "model", private: bool | None = None, token: Token = None) -> str:
    """Create the repo unless it exists, and return its full id. Only `private=False` lets it be a public one."""
    api, sdk = HfApi(token=token), "gradio" if repo_type == "space" else None
    with reporting(repo_id):
        try:
            return api.create_repo(repo_id, repo_type=repo_type, private=private is not False, space_sdk=sdk).repo_id
        except HfHubHTTPError as error:
            # It may exist. The client can tell, also for a token that may write to it but not create it.
            if error.response.status_code >= HTTPStatus.INTERNAL_SERVER_ERROR:
                raise
        repo = api.create_repo(repo_id, repo_type=repo_type, private=private is not False, space_sdk=sdk, exist_ok=True)
        if private is not False and api.repo_info(repo.repo_id, repo_type=repo_type).private is False:
            raise InputError(f"{repo.repo_id} is public; to push to it, give --public or private=False")
        return repo.repo_id
