"""How services word their failures. All of this is searched for in lower-case text."""

import re

from runably_models import lazy_regex

RATE_LIMIT = r"rate.?limit|too many requests|per.?min|resource_exhausted|\btpm\b"
OUTPUT_LIMIT = r"max.?(completion|output|new)?.?tokens|maximum tokens|(output|completion).tokens"
_PROMPT = r"(?<!_)(prompt|inputs?|messages?|conversation)"
_EXCEEDS = r"(exceed|(longer|greater|larger|more) than|too (long|large|many))"
_BOUND = r"(size|window|length|limit)"
_OVERFLOW = (
    # What is too large, and then that it is.
    rf"{_PROMPT} (is |are )?too long|{_PROMPT}.{{0,30}}token.{{0,50}}{_EXCEEDS}"
    rf"|{_PROMPT}.length.{{0,30}}{_EXCEEDS}"
    rf"|context.?{_BOUND}.{{0,30}}(exceed|overflow|too (small|long)|is full)"
    # That it is, and then the limit.
    rf"|{_EXCEEDS}.{{0,40}}((context|token|sequence).{{0,3}}{_BOUND}|n_ctx|max_model_len)"
    r"|exceeds? (the )?max(imum)? (number of |message |input )*(tokens|length)"
    r"|exceeds the limit of(?! [\d.,]+ ?([kmg]i?b|bytes|images|pages|pixels|tools))"
    # The limit alone.
    r"|max(imum)? (\w+ )?(context|prompt|input|model) (length|size|window)"
    r"|context (size|window|length|limit) (is |of )only|context( the)?.overflow"
    r"|reached context length|range of input length|must have less than \d+ tokens"
    r"|inputs`? tokens.{0,40}must|too large for model with|token.limit.exceeded|too.many.tokens"
    r"|reduce the length of the (messages|prompt|input)|prefill memory guard"
    r"|max_prompt_tokens_exceeded|超长|(输入|上下文).{0,12}(过长|太长|超[过出限])"
    r"|超[过出].{0,12}(长度|上下文)"
)
_FUNDS = r"(balance|credits?|funds)"
# Never "exceeded your current quota": Gemini says that of a limit that passes within the minute.
# Nor "billing" alone, since an offer of higher rate limits often links to that page.
QUOTA = (
    rf"(insufficient|not.enough).(\w+.)?(quota|{_FUNDS})|credit (balance|limit)"
    rf"|\b(used all|out of|no) (available |your |usable |remaining )*({_FUNDS}|extra usage)"
    rf"|{_FUNDS}.{{1,15}}(insufficient|not enough|exhausted|depleted|too low|used up)"
    r"|quota (is not enough|has been used up)|free tier.{0,30}exhausted|key limit exceeded"
    r"|spend(ing)?.(limit|cap)|usage.limit|budget.(has been )?exceeded|exceeded.?budget"
    r"|(dai|week|month)ly (\w+ )?(limit|quota)|calls / month|exceeded_current_quota|service quota"
    r"|billing.(error|hard.limit|not.active|disabled|to be enabled)|payment.required"
    r"|arrear|overdue|余额不足|欠费|使用上限|套餐已到期|额度(不足|已用)"
)
DAILY = r"per.?day"
BAD_KEY = r"api.key.(is )?(invalid|not valid|expired)|(incorrect|invalid).(x-)?api.key"
UNKNOWN_MODEL = (
    r"model.not.(found|exist|supported)|(unknown|invalid) model\b|supported api model names"
    r"|model \S+ (does not exist|(is |was )?not found)|not a valid model"
    r"|model identifier is invalid"
)
FILTERED = r"'content_filter'|content management policy"
BAD_GENERATION = (
    r"tool_use_failed|invalid_tool_generation|(json_validate|output_parse)_failed"
    r"|(error parsing|failed to parse) tool.call|invalid sequence as part of tooluse"
    r"|tool call validation failed|failed to (call a function|generate (valid )?json)"
)

_SPAN = lazy_regex(
    r"(\d{1,9}(?:\.\d+)?) ?"
    r"(ms|millisecond|day|h(?:ou)?r?|m(?:in(?:ute)?)?|s(?:ec(?:ond)?)?)s?(?![a-z])"
)
_WAIT = lazy_regex(
    r"(?:(?:again|retry|retrying|resets?|available) (?:in|after)|wait(?: for)?|'retrydelay':):? '?"
    rf"(?:about |approximately |at least |~)?(?P<spans>(?:{_SPAN.pattern},? ?(?:and )?)+)"
)
_WAIT_IN_SECONDS = lazy_regex(
    r"retry[_-]after(?:_seconds)?\W{1,4}(\d{1,9}(?:\.\d+)?)|(\d{1,9}) ?秒(?:钟)?之?后"
)
_SECONDS = {"ms": 0.001, "millisecond": 0.001, "d": 86_400, "h": 3600, "m": 60, "s": 1}


def says_overflow(text: str) -> bool:
    """A limit on the rate, or on the output alone, is exceeded in much the same words."""
    output_alone = re.search(OUTPUT_LIMIT, text) and not re.search(f"{_PROMPT}|context", text)
    return bool(re.search(_OVERFLOW, text)) and not (output_alone or re.search(RATE_LIMIT, text))


def wait_in(text: str) -> float | None:
    """The longest wait that it names, as in "try again in 1m2.5s"."""
    waits = [float("".join(found)) for found in _WAIT_IN_SECONDS.findall(text)]
    for wait in _WAIT.finditer(text):
        spans = _SPAN.findall(wait["spans"])
        waits.append(sum(float(n) * (_SECONDS.get(unit) or _SECONDS[unit[0]]) for n, unit in spans))
    return max(waits, default=None)
