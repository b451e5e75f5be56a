import nbclient
import nbformat


def test_in_a_real_notebook_a_plot_shows_and_a_bad_column_gives_a_short_error(root):
    cells = [
        f"import steelyard as sy\npath = {str(root / 'examples/data/payments.csv')!r}",
        "result = sy.evaluate(path, 'fraud', y_score='new')\nresult",
        "result.plot('roc')",
        "sy.evaluate(path, 'fraud', y_score='mew')",
    ]
    book = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.NotebookClient(book, timeout=120, allow_errors=True).execute()
    table, plot, (error,) = (cell.outputs for cell in book.cells[1:])
    assert "<table" in table[0].data["text/html"]
    assert sum("image/png" in each.get("data", ()) for each in plot) == 1
    assert "mew" in error.evalue and "\n".join(error.traceback).count("\n") < 6
