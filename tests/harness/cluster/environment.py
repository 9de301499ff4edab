"""What a container is given: its variables, and the files of its volumes."""

import base64
import re
import shutil
import time
import uuid
from collections import deque


class NotFound(Exception):
    """A Secret, ConfigMap or key is missing. The message is in the real kubelet's words."""


def expand(text, variables):
    """Replace `$(NAME)` as Kubernetes does: an unknown name stays, and `$$` is one `$`."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)",
        lambda match: "$" if match[0] == "$$" else variables.get(match[1], match[0]),
        text,
    )


def translate(text, mounts):
    """Point each path under a mount at the local directory that holds the volume."""
    if not mounts:
        return text
    choices = "|".join(map(re.escape, sorted(mounts, key=len, reverse=True)))
    return re.sub(rf"(?:^|(?<==))({choices})(?=/|$)", lambda match: str(mounts[match[1]]), text)


def variables(api, pod, container, pod_ip):
    if "envFrom" in container:
        raise NotImplementedError("the kubelet stand-in has no envFrom")
    found = {}
    for variable in container.get("env", []):
        match variable.get("valueFrom"):
            case None:
                value = expand(variable.get("value", ""), found)
            case {"fieldRef": {"fieldPath": "status.podIP"}}:
                value = pod_ip
            case {"fieldRef": {"fieldPath": path}}:
                value = _field(pod, path)
            case {"secretKeyRef": reference}:
                value = _secret_value(api, pod["metadata"]["namespace"], reference)
            case other:
                raise NotImplementedError(f"the kubelet stand-in has no {other}")
        if value is not None:
            found[variable["name"]] = value
    return found


def _field(pod, path):
    section, name = path.split(".")
    return pod[section][name]


def _secret_value(api, namespace, reference):
    name, key, optional = reference["name"], reference["key"], reference.get("optional")
    data = _data(api, "secret", name, namespace, optional)
    if key not in data and not optional:
        raise NotFound(f"couldn't find key {key} in Secret {namespace}/{name}")
    return data[key].decode() if key in data else None


def _data(api, kind, name, namespace, optional):
    found = api.get(f"{kind}s", name, namespace)
    if found is None and not optional:
        raise NotFound(f'{kind} "{name}" not found')
    decode = base64.b64decode if kind == "secret" else str.encode
    return {key: decode(value) for key, value in (found or {}).get("data", {}).items()}


class Volume:
    """One volume of one pod, laid out and updated as the real kubelet does."""

    def __init__(self, api, pod, spec, directory):
        self.name, self.directory = spec["name"], directory
        self._api, self._pod, self._spec = api, pod, spec
        self._namespace = pod["metadata"]["namespace"]
        self._token = None
        self._latest = None
        self._on_the_way = deque()
        directory.mkdir(parents=True)

    def fetch(self, delay=0):
        """Read the sources. If they changed, `deliver` shows it `delay` seconds from now."""
        files = self._files(self._spec)
        if files != self._latest:
            self._latest = files
            self._on_the_way.append((time.monotonic() + delay, files))

    def deliver(self):
        while self._on_the_way and self._on_the_way[0][0] <= time.monotonic():
            self._write(self._on_the_way.popleft()[1])

    def _files(self, source):
        match source:
            case {"emptyDir": _}:
                return None
            case {"configMap": selection}:
                return self._selected("configmap", selection["name"], selection)
            case {"secret": selection}:
                name = selection.get("secretName") or selection["name"]
                return self._selected("secret", name, selection)
            case {"projected": {"sources": sources}}:
                return {path: data for one in sources for path, data in self._files(one).items()}
            case {"serviceAccountToken": {"path": path}}:
                account = self._pod["spec"]["serviceAccountName"]
                self._token = self._token or self._api.token(account, self._namespace)
                return {path: self._token.encode()}
            case {"downwardAPI": {"items": items}}:
                return {
                    item["path"]: _field(self._pod, item["fieldRef"]["fieldPath"]).encode()
                    for item in items
                }
        raise NotImplementedError(f"the kubelet stand-in has no volume like {source}")

    def _selected(self, kind, name, selection):
        optional = selection.get("optional")
        data = _data(self._api, kind, name, self._namespace, optional)
        if "items" not in selection:
            return data
        for item in selection["items"]:
            if item["key"] not in data and not optional:
                what = "secret" if kind == "secret" else "config"
                prefix = "" if kind == "secret" else "configmap "
                raise NotFound(f"{prefix}references non-existent {what} key: {item['key']}")
        return {i["path"]: data[i["key"]] for i in selection["items"] if i["key"] in data}

    def _write(self, files):
        """Every file changes at once, by the swap of one link, `..data`."""
        current, staged = self.directory / "..data", self.directory / "..data_tmp"
        previous = current.resolve() if current.is_symlink() else None
        version = self.directory / f"..{uuid.uuid4().hex}"
        version.mkdir()
        for path, data in files.items():
            (version / path).parent.mkdir(parents=True, exist_ok=True)
            (version / path).write_bytes(data)
        staged.symlink_to(version.name)
        staged.replace(current)

        shown = {link.name for link in self.directory.iterdir() if not link.name.startswith("..")}
        wanted = {entry.name for entry in version.iterdir()}
        for name in wanted - shown:
            (self.directory / name).symlink_to(f"..data/{name}")
        for name in shown - wanted:
            (self.directory / name).unlink()
        if previous:
            shutil.rmtree(previous)
