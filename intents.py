"""What a message's words tell about the reply that it wants."""

from typing import Literal, NamedTuple

import regex

from .segmentation import split_sentences, word_keys

ASKS = "(?:(?:how|what|when|where|who)s?|which|whom|whose|why)"
AUXILIARY = "(?:am|(?:are|could|did|do|does|had|has|have|is|should|was|were|would)(?:nt?)?|can|may|must|shall|will)"
# These put a question without changing it.
COURTESY = regex.compile(
    rf"""(?:(?:ah|also|and|but|cool|hello|hey|hi|hmm|now|oh|ok|okay|please|quick\ question|so|sorry|thanks|well|wow)
        (?:[,.!:]+\s*|\s+(?=(?:{ASKS}|{AUXILIARY}|tell|give|explain|describe|summari[sz]e)\b)))*
    (?<request>(?:(?:can|could|will|would)\ you\ (?:please\ )?)?
        (?:(?:tell|remind|give|show)\ me\b(?:\ more(?=\ about))?
          | (?=(?:define|describe|explain|list|name|summari[sz]e)\b(?!\ is\b)))
      | (?:what\ )?(?:do|would)\ you\ (?:happen\ to\ )?(?:know|remember)\b
      | i(?:\ want|\ need|\ would\ like|['’]d\ like)\ to\ know\b | i\ was\ wondering\b)?[\s,:]*
    (?<question>.*?)(?:[\s,]+(?:please|thanks|thank\ you)\W*)?""",
    regex.IGNORECASE | regex.VERBOSE | regex.DOTALL,
)

# The other patterns are for a sentence's words alone, in lower case. People often type a question without its mark.
INVERTED = regex.compile(rf"{ASKS} (?:{AUXILIARY}|many|much)\b")
UNMARKED = regex.compile(
    rf"(?:(?:at|by|for|from|in|on|to|with) )?{ASKS}\b(?! (?:an?|i|we)\b)|{AUXILIARY} (?!(?:t|a|do|fun|not)\b)"
)
KEYWORDS = regex.compile(r"(?!.*\b(?:i|it|s|that|we|is|was)\b)\w+(?: \w+){0,3}")
SMALL_TALK = regex.compile(
    r""".*\b(?:(?:you|u)\ (?:\w+\ )?(?:think|like|love|enjoy|feel|prefer|believe|agree|mean|seen?|watch(?:ed)?|ever)
        |yourself|your\ (?:favou?rite|name|opinion|thoughts?|day)|shall\ we|a\ joke)\b.*
      | what\ ?s\ (?:up|new) | how(?:\ ?s|\ is)\ (?:it\ going|everything|life) | how\ (?:do\ you\ do|\w+ing|nice|sad)
      | is\ that\ so | really | seriously | right | huh | yeah | yes | no""",
    regex.VERBOSE,
)
LISTENER = regex.compile(r"\b(?:you|yours?|u|ur)\b")
# A manual says "you" for anyone, as in "How do you reset it?".
ANYONE = regex.compile(r"\A(?:how|when|where)\b.*\b(?:do|can|should|must) (?:you|i) (?!live|work|know)")
TOPIC = regex.compile(
    r"(?:about|define|describe|explain|summari[sz]e|(?:an? )?(?:summary|overview)(?: of)?)\b(?<topic>.*)"
    r"|what(?: ?s| is| are) (?:(?<topic>.*) about|the main (?:idea|point|topic)s?)"
)
WHOLE = regex.compile(r"\b(?:article|chapter|doc|document|file|film|movie|page|paper|story|text)s?\b")
# The answering head points at a few words, so it cannot give steps, or say yes or no.
NO_SHORT_ANSWER = regex.compile(
    rf"list\b|how (?:to|(?:do|can|should) (?:i|we|you))\b"
    rf"|(?:{AUXILIARY}|if|whether)\b(?!.*\b(?:or|how|what|which|why)\b)"
)


class Intent(NamedTuple):
    """A question about the documents.

    Attributes:
        question: Its text or, for a topic, the words that name that. They are none for the whole document.
        wants: A few words, a sentence, or the sentence that introduces a topic.
        may_be_chat: Whether it is small talk after all, unless the documents clearly answer it.
    """

    question: str
    wants: Literal["span", "sentence", "topic"]
    may_be_chat: bool = False


def sentence_intent(sentence: str) -> Intent | None:
    parts = COURTESY.fullmatch(sentence)
    assert parts is not None
    question = parts["question"] if word_keys(parts["question"]) else sentence
    words, is_statement = " ".join(word_keys(question)), sentence.endswith((".", "!"))
    if not words or SMALL_TALK.fullmatch(words):
        return None
    is_asked = parts["request"] is not None or "?" in sentence or (INVERTED if is_statement else UNMARKED).match(words)
    may_be_chat = not is_asked or bool(LISTENER.search(words) and not ANYONE.match(words))
    if (topic := TOPIC.fullmatch(words)) and not (is_statement and may_be_chat):
        return Intent(WHOLE.sub("", topic["topic"] or "").strip(), "topic")
    if is_asked or regex.match(rf"{ASKS} (?!an? |i |we )", words):
        return Intent(question, "sentence" if NO_SHORT_ANSWER.match(words) else "span", may_be_chat)
    return Intent(words, "topic", True) if not is_statement and KEYWORDS.fullmatch(words) else None


def find_intent(message: str) -> Intent | None:
    """The last question in a message, without its courtesies. Small talk has none."""
    found = [intent for span in split_sentences(message) if (intent := sentence_intent(span.of(message)))]
    return min(reversed(found), key=lambda intent: intent.may_be_chat, default=None)
