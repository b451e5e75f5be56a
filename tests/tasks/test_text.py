"""Text metrics against jiwer, sacrebleu and rouge-score."""

import random
import string
from collections import Counter

import jiwer
import numpy as np
import pytest
import sacrebleu
from pytest import approx
from rouge_score.rouge_scorer import RougeScorer

import steelyard as sy

WORDS = [
    "the", "a", "an", "The", "cat", "cats", "dog", "sat", "on", "mat", "it's", "don't", "3.14",
    "1,000", "e.g.", "U.S.", "co-op", "5-6", "café", "naïve", "Straße", "İstanbul", "東京",
    "привет", "😀", "&amp;", "&quot;x&quot;", "<skipped>", "(yes)", "no!", "...", "-", "_",
]  # fmt: skip
GAPS = [" "] * 8 + ["  ", "\t", ", ", "\u00a0", "-\n", ""]
ROUGE = {"rouge1": "rouge1", "rouge2": "rouge2", "rouge_l": "rougeL"}


def sentences(seed, size=150, references=1):
    """Outputs that are noisy copies of their references. Some are empty."""
    rng = random.Random(seed)

    def written(words):
        return "".join(word + rng.choice(GAPS) for word in words)

    def changed(words):
        return [each if rng.random() < 0.8 else rng.choice(WORDS) for each in words]

    bases = [rng.choices(WORDS, k=rng.randint(1, 14)) for _ in range(size)]
    truth = [[written(changed(each)) for _ in range(references)] for each in bases]
    output = [written(changed(each)[: rng.randint(0, 16)]) for each in bases]
    return truth, output


def scored(truth, output, metrics, **options):
    return sy.evaluate(y_true=truth, y_pred=output, metrics=metrics, **options)


@pytest.mark.parametrize("seed", range(4))
def test_error_rates_equal_jiwers(seed):
    truth, output = sentences(seed)
    truth = [each[0] for each in truth]
    found = scored(truth, output, ["wer", "cer"])
    assert found["wer"] == approx(jiwer.wer(truth, output), rel=1e-12)
    assert found["cer"] == approx(jiwer.cer(truth, output), rel=1e-12)


@pytest.mark.parametrize("references", [1, 3])
@pytest.mark.parametrize("seed", range(3))
def test_bleu_and_chrf_equal_sacrebleus(seed, references):
    truth, output = sentences(seed, references=references)
    streams = list(zip(*truth, strict=True))
    expected = {
        "bleu": sacrebleu.corpus_bleu(output, streams),
        "bleu(tokenize=zh)": sacrebleu.corpus_bleu(output, streams, tokenize="zh"),
        "bleu(tokenize=char)": sacrebleu.corpus_bleu(output, streams, tokenize="char"),
        "chrf": sacrebleu.corpus_chrf(output, streams),
    }
    found = scored(truth, output, list(expected))
    for name, right in expected.items():
        assert found[name] == approx(right.score, rel=1e-12), name


@pytest.mark.parametrize(
    ("truth", "output"),
    [(["a b c"], ["a b c"]), (["a b c d e"], ["a x c y e"]), (["a b c d"], [""]), (["a"], ["b"])],
)
def test_a_corpus_too_short_for_some_orders_is_smoothed_as_in_sacrebleu(truth, output):
    found = scored(truth, output, ["bleu", "chrf"])
    assert found["bleu"] == approx(sacrebleu.corpus_bleu(output, [truth]).score)
    assert found["chrf"] == approx(sacrebleu.corpus_chrf(output, [truth]).score)


@pytest.mark.parametrize("references", [1, 3])
def test_rouge_equals_rouge_scores(references):
    truth, output = sentences(5, references=references)
    scorer = RougeScorer(list(ROUGE.values()))
    each = [scorer.score_multi(*pair) for pair in zip(truth, output, strict=True)]
    found = scored(truth, output, list(ROUGE))
    for ours, theirs in ROUGE.items():
        assert found[ours] == approx(np.mean([row[theirs].fmeasure for row in each]), rel=1e-12)


def test_answers_are_normalised_as_in_squad():
    truth = [["The Cat."], ["a red dog", "dog"], ["New York City"], ["yes"]]
    output = ["cat", "The  DOG!", "york new new", ""]
    found = scored(truth, output, ["exact_match", "token_f1"], task="text")
    assert found["exact_match"] == 2 / 4
    assert found["token_f1"] == approx((1 + 1 + 2 / 3 + 0) / 4)


def test_token_f1_counts_each_shared_word_as_often_as_both_have_it():
    rng = random.Random(0)
    pairs = [[rng.choices(string.ascii_lowercase[1:7], k=6) for _ in "ab"] for _ in range(80)]
    right = np.mean([(Counter(a) & Counter(b)).total() / 6 for a, b in pairs])
    truth, output = ([" ".join(pair[side]) for pair in pairs] for side in (0, 1))
    assert scored(truth, output, "token_f1")["token_f1"] == approx(right)


def test_shards_merge_to_the_same_values_and_intervals():
    truth, output = sentences(7, 300)
    metrics = ["wer", "cer", "bleu", "chrf", "rouge_l", "token_f1"]
    whole, merged = scored(truth, output, metrics), sy.Evaluator(metrics, confidence=0.95)
    for rows in (slice(200, None), slice(0, 7), slice(7, 200)):
        shard = sy.Evaluator(metrics, confidence=0.95)
        shard.update(truth[rows], output[rows])
        merged.merge(shard)
    for name in metrics:
        one, other = whole.estimate(name), merged.compute().estimate(name)
        assert one.low < one.value < one.high
        assert (other.value, other.low, other.high) == approx((one.value, one.low, one.high))


def test_bleus_interval_is_about_as_wide_as_the_bootstraps():
    truth, output = sentences(8, 400)
    metric, rng = sacrebleu.BLEU(), np.random.default_rng(0)
    rows = np.array(metric._extract_corpus_statistics(output, list(zip(*truth, strict=True))))
    draws = (rows[rng.integers(0, 400, 400)].sum(axis=0) for _ in range(2000))
    low, high = np.quantile(
        [metric._compute_score_from_stats(s).score for s in draws], [0.025, 0.975]
    )
    found = scored(truth, output, "bleu").estimate("bleu")
    assert found.high - found.low == approx(high - low, rel=0.1)


def test_rouge_warns_when_it_would_discard_the_text_and_offers_a_remedy():
    truth, output = ["今天天气很好"] * 3, ["今天天气不好"] * 3
    assert "tokenize=unicode" in str(scored(truth, output, "rouge1"))
    assert scored(truth, output, "rouge1(tokenize=unicode)")["rouge1(tokenize=unicode)"] == approx(
        5 / 6
    )


def test_the_settings_are_printed():
    assert "tok:13a" in str(scored(["a b"], ["a b"], "bleu"))


def test_an_empty_cell_in_a_file_is_a_wrong_answer(tmp_path):
    (path := tmp_path / "out.csv").write_text("ref,out\na b,a b\nc d,\nNA,NA\n007,7\n")
    assert sy.evaluate(path, "ref", "out", metrics="wer")["wer"] == 3 / 6


def test_files_of_one_segment_a_line_keep_quotes_commas_and_blank_lines(tmp_path):
    lines = {"ref": ['"a, b', "c d", "e"], "one": ['"a, b', "", "e"], "two": ['"a, b', "c d", "e"]}
    for name, each in lines.items():
        (tmp_path / f"{name}.txt").write_text("\n".join(each) + "\n")
    found = sy.compare([tmp_path / f"{name}.txt" for name in lines], metrics="wer")
    assert found["wer"] == {"one": 2 / 5, "two": 0}
    (tmp_path / "two.txt").write_text("a\nb\n")
    with pytest.raises(sy.InputError, match=r"two\.txt"):
        sy.compare([tmp_path / f"{name}.txt" for name in lines], metrics="wer")


def test_a_bleu_of_zero_on_short_answers_is_explained():
    short, long = (["in july", "paris"], ["in july of that year", "paris"])
    found = sy.evaluate(y_true=short, y_pred=short, metrics="bleu").estimate("bleu")
    assert found.value == 0 and "no output has four words" in found.note
    found = sy.evaluate(y_true=long, y_pred=long, metrics="bleu").estimate("bleu")
    assert "four words" not in (found.note or "")
