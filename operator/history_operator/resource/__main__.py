"""Rewrite the generated files. Run it from the root of the repository."""

from history_operator.resource.generated import files

if __name__ == "__main__":
    for path, text in files().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        print(path)
