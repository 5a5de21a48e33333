"""How a tokenizer comes by its tokens: from its class, its files and the program."""

from __future__ import annotations

from tensorwise.engine.registry import function, method
from tensorwise.libraries.huggingface.padding import entries_of
from tensorwise.libraries.huggingface.tokenizer_files import ROLES, describe
from tensorwise.libraries.huggingface.tokenizers import ADDED, IN_USE, Tokenizer
from tensorwise.model.machine import Machine
from tensorwise.model.values.containers import strings_in
from tensorwise.model.values.dims import Dim, as_dim, assumptions_of
from tensorwise.model.values.joins import kind_of
from tensorwise.model.values.objects import Kwargs
from tensorwise.model.values.unknown import MISSING, UNKNOWN, Value
from tensorwise.ops.signature import UNKNOWN_KEYWORDS
from tensorwise.ops.sizes import some_size

FAMILIES = """Auto PreTrained Albert Bart Bert Bloom Camembert CLIP CodeGen CodeLlama Deberta
    DebertaV2 DistilBert Electra Gemma GPT2 GPTNeoX LED Llama Longformer M2M100 Marian MBart MBart50
    MobileBert MPNet MT5 OpenAIGPT Pegasus Qwen2 Roberta T5 Whisper XLM XLMRoberta XLNet"""
CLASSES = [f"{family}Tokenizer{speed}" for family in FAMILIES.split() for speed in ("", "Fast")]


def load(run: Machine, cls: str, name: Value, options: Kwargs) -> Tokenizer:
    result = Tokenizer(run.site, describe(run, cls, name, options), assumptions_of(name))
    for role, token in options.items():
        if (role in ROLES and token is not None) or role.endswith("special_tokens"):
            _add(run, result, token, in_texts=False)
    if UNKNOWN_KEYWORDS in options:
        result.set_attribute(run, ADDED, UNKNOWN)
    return result


@function(" ".join(f"{cls}.from_pretrained" for cls in CLASSES), "transformers.")
def _from_pretrained(called: str, run: Machine, /, *args: Value, **options: Value) -> Value:
    name = args[0] if args else options.get("pretrained_model_name_or_path")
    return load(run, called.partition(".")[0], name, options)


@function(" ".join(CLASSES), "transformers.")
def _construct(called: str, run: Machine, /, *args: Value, **options: Value) -> Value:
    return load(run, called, None if len(args) < 3 else UNKNOWN, options)


def _add(run: Machine, self: Tokenizer, tokens: Value, in_texts: bool) -> Value:
    added, given = self.setting(ADDED), strings_in((tokens,) if kind_of(tokens) else tokens)
    if given is None or not isinstance(added, tuple) or not self.vocabulary:
        self.set_attribute(run, ADDED, UNKNOWN)
        return some_size()
    new = [t for t in dict.fromkeys(given) if t not in added and t not in self.vocabulary.ids]
    # A tokenizer may look a token up in lower case, and so find that it has it.
    if any(str(token).lower() in self.vocabulary.ids for token in new):
        return _add(run, self, UNKNOWN, in_texts)
    self.set_attribute(run, ADDED, (*added, *new))
    if new and in_texts:
        self.set_attribute(run, IN_USE, len(added) + len(new))
    return len(new)


@method(Tokenizer, "add_tokens")
def _add_tokens(run: Machine, self: Tokenizer, new_tokens: Value, *_: Value, **kw: Value) -> Value:
    return _add(run, self, new_tokens, in_texts=True)


@method(Tokenizer, "add_special_tokens")
def _add_specials(run: Machine, self: Tokenizer, special_tokens_dict: Value, **_: Value) -> Value:
    given = entries_of(special_tokens_dict)
    roles: dict[Value, Value] = dict.fromkeys(ROLES, UNKNOWN)
    if given is not None and given.entries.others is MISSING:
        roles = given.entries.known
    total: Dim = 0
    for role, token in roles.items():
        total += as_dim(_add(run, self, token, in_texts=role not in ROLES))
        if role in ROLES:
            self.set_attribute(run, str(role), token)
    return total
