"""As much of the Hub as its client needs to push and to load, on loopback."""

import base64
import hashlib
import json
import re
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml

TOKEN = "hf_not_a_real_token"
API = re.compile(r"/api/(model|dataset|space)s/([^/]+/[^/]+)(?:/([\w-]+))?(?:/[^/]+(?:/(.*))?)?")
FILE = re.compile(r"/(?:(dataset|space)s/)?([^/]+/[^/]+)/resolve/[^/]+/(.+)")


def digest(data):
    return hashlib.sha1(data).hexdigest()


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=dict)
    sha: str = "0" * 40

    def listing(self, folder):
        folders = {name.rpartition("/")[0] for name in self.files} - {""}
        entries = [{"type": "directory", "path": name, "oid": self.sha} for name in folders]
        entries += [{"type": "file", "path": n, "oid": digest(d), "size": len(d)} for n, d in self.files.items()]
        return [entry for entry in entries if entry["path"].startswith(f"{folder}/" if folder else "")]


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.refuses_commits = {}, False


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def send(self, body, status=200, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(data), "Content_Type": "application/json", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def answer(self):
        hub, url = self.server, urlsplit(self.path)
        path, body = unquote(url.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if path == "/api/validate-yaml":
            assert isinstance(yaml.safe_load(json.loads(body)["content"].split("---")[1]), dict)
            return self.send({})
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.send({"error": "Invalid credentials"}, 401)
        if path == "/api/repos/create":
            asked = json.loads(body)
            kind, name = asked.get("type", "model"), f"{asked['organization'] or 'me'}/{asked['name']}"
            status = 409 if (kind, name) in hub.repos else 200
            hub.repos.setdefault((kind, name), Repo(asked.get("visibility") == "private"))
            return self.send({"url": f"{hub.url}/{'' if kind == 'model' else kind + 's/'}{name}"}, status)

        match = API.fullmatch(path) or FILE.fullmatch(path)
        if not match or not (repo := hub.repos.get((match[1] or "model", match[2]))):
            return self.send({"error": "Not found"}, 404, X_Error_Code="RepoNotFound")
        if match.re is API:
            return self.answer_api(repo, *match.groups()[1:], body, "recursive=true" in url.query.lower())
        if (data := repo.files.get(match[3])) is None:
            return self.send({"error": "Not found"}, 404, X_Error_Code="EntryNotFound", X_Repo_Commit=repo.sha)
        start, end = re.findall(r"\d+", self.headers.get("Range", "")) or (0, len(data))
        return self.send(data[int(start) : int(end) + 1], ETag=f'"{digest(data)}"', X_Repo_Commit=repo.sha)

    def answer_api(self, repo, name, action, folder, body, is_recursive):
        if action == "preupload":
            files = json.loads(body)["files"]
            return self.send({"files": [{**each, "uploadMode": "regular", "shouldIgnore": False} for each in files]})
        if action == "commit":
            if self.server.refuses_commits:
                return self.send({"error": "The disk is full"}, 507)
            added = [line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file"]
            repo.files |= {each["path"]: base64.b64decode(each["content"]) for each in added}
            repo.sha = digest(body)
            return self.send({"commitUrl": f"{self.server.url}/{name}/commit/{repo.sha}", "commitOid": repo.sha})
        if action == "tree":
            entries = repo.listing(folder)
            return self.send([e for e in entries if is_recursive or e["path"].rpartition("/")[0] == (folder or "")])
        siblings = [{"rfilename": file} for file in repo.files]
        return self.send({"id": name, "sha": repo.sha, "private": repo.private, "siblings": siblings})

    do_GET = do_HEAD = do_POST = answer
