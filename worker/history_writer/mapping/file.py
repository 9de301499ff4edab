"""Reads a mapping from a YAML file."""

from pathlib import Path
from typing import Any, ClassVar

import yaml

from history_writer.errors import UserError
from history_writer.mapping import Mapping, parse_mapping

MAX_MAPPING_BYTES = 1024 * 1024


class _Loader(yaml.SafeLoader):
    """Keeps `no`, `on` and `0123` as they are written, and refuses a key that comes twice."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in rules if tag.endswith((":null", ":merge"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {key.value!r} comes twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def load_mapping(path: Path | None) -> Mapping:
    if path is None:
        return parse_mapping({})
    try:
        with path.open("rb") as file:
            content = file.read(MAX_MAPPING_BYTES + 1)
        if len(content) > MAX_MAPPING_BYTES:
            raise UserError(f"the mapping is over {MAX_MAPPING_BYTES} bytes")
        document = yaml.load(content, _Loader)
        if document is None:
            raise UserError("the mapping is empty")
        return parse_mapping(document)
    except OSError as error:
        complaint = f"cannot read the mapping: {error.strerror}"
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        complaint = f"the mapping is not valid YAML{line}: {error.problem}"
    except yaml.reader.ReaderError as error:
        complaint = f"the mapping is not UTF-8 text: {error.reason} at byte {error.position}"
    except RecursionError:
        complaint = "the mapping nests too deeply"
    except UserError as error:
        complaint = str(error)
    raise UserError(f"{path}: {complaint}")
