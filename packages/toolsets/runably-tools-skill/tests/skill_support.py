"""Skills on disk."""

CLEAN = "---\nname: pdf\ndescription: Fills in forms.\n---\n\nUse the script.\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder.resolve()


def manifest(*header):
    return "\n".join(["---", *header, "---", "Body."])
