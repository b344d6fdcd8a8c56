"""Results as Markdown, ready for the docs."""


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for row in header, ["---"] * len(header), *rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
