"""The corners of Jinja and Python on which a Go engine might differ."""

import pytest

CORNERS = [
    "  {% if true %}\n a\n  {% endif %}  \n\t{# b #}\n "
    "{%+ if true +%}\n{{- ' c ' -}} \n{% endif -%}\n d\r\n{ e }",
    "{{ 'a' }}{% if true %} {% endif %}{{ 'b' }}\n{% set x = 1 %}{%- set y = 2 %}c{#--#} d{##}\ne",
    r"""{{ 'a\u00e9\x41\r\d\'' "b" }}{{ '}}' }}{{ {'a': {'b': 1}}['a'] }}{{ null is defined }}""",
    "{% set a = 0 %}{% for i in [1, 2] %}{{ a }}{{ b }}{% set a = i %}{% set b = i %}"
    "{% for j in 'xy' %}{{ a }}{% set a = j %}{% endfor %}{% endfor %}{{ a }}",
    "{% for k, v in {'b': 1, 'a': 2}.items() if k != 'b' %}"
    "{{ k }}{{ v }}{{ loop.last }}{% else %}no{% endfor %}",
    "{% set a, b = 'x-y-z'.split('-', 1) %}{{ b }}{{ 'x-y-z'.rsplit('-', 1) }}{{ ' a\u00a0b '.split() }}",
    r"""{{ [none, true, 1.0, 0.00001, 10.0 ** 15, "it's", 'a\n"é\x00\u200b', {'k': []}] }}"""
    r"""{{ none }}{{ none ~ 1 }}""",
    r"""{% set v = {'b': ['é<😀\u2028\x01\x7f', 1.0, {}], 'a': none} %}"""
    r"""{{ v | tojson }}{{ v | tojson(indent=2) }}"""
    "{{ v | tojson(ensure_ascii=true, sort_keys=true, separators=(',', ':')) }}",
    "{{ 'a' is sequence }}{{ {} is sequence }}{{ none is iterable }}{{ 1 + 1 is number }}{{ 2 is in [2] }}",
    "{{ -7 // 2 }}{{ -7 % 3 }}{{ 4 / 2 }}{{ 2 ** 3 }}"
    "{{ 2 * 'ab' }}{{ 1 < 2 < 2 }}{{ 1 ~ 2 * 3 }}{{ '10' < '9' }}",
    "{{ '\u00a0\x1c a\u3000'.strip() }}{{ 'xxa'.lstrip('x') }}"
    "{{ 'éa'.find('a') }}{{ 'ab'.startswith(('x', 'a')) }}",
    "{{ {'b': 1, 'C': 2, 'a': 3} | dictsort | map(attribute=0) | map('upper') | join(',') }}"
    "{{ {'a': 1} | list }}",
    "{{ ['b', 'A', 'a'] | unique | sort(reverse=true) }}{{ 'a\n\nb' | indent(2, true) }}{{ 'ab' | last }}",
    "{% macro f(a, b=[1, 2]) %}{{ a }}{{ b }}{% endmacro %}"
    "{{ f(1) }}{{ f(b=3, a=2) }}{{ dict(z=1, y=2, **{'x': 3}) }}",
    "{% set n = namespace(a='') %}{% set n.a %}x{% endset %}"
    "{{ n.a }}{{ 'aB cD'.title() }}{{ 'aB' | capitalize }}",
    "{{ [1, 0, 2] | select | list }}{{ [{'a': 1}, {}] | selectattr('a') | list }}"
    "{{ ['b', 'a'] | min }}{{ '7' | int }}",
]


@pytest.mark.parametrize("corner", CORNERS)
def test_text_equals_transformers(corner, with_template, build):
    tokenizer = with_template(
        corner + "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}</s>{% endfor %}\n"
    )
    messages = [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]
    [ids] = build([{"messages": messages}], tokenizer, messages="messages").rows()
    assert tokenizer.decode(ids) == tokenizer.apply_chat_template(messages, tokenize=False)
