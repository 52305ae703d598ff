package chat

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ardanlabs/jinja"

	"github.com/tokenfeed/tokenfeed/corpus/chat/internal/sandbox"
	"github.com/tokenfeed/tokenfeed/corpus/records"
)

const mendHint = "\nhint: mend or remove the record"

// readRole refuses what it does not know, since that might be a reply.
func readRole(v jinja.Value) (string, error) {
	if !v.IsString() {
		return "", errors.New("has no role\nhint: a message has \"role\" and \"content\", or \"from\" and \"value\"")
	}
	switch role := strings.ToLower(v.AsString()); role {
	case System, User, Assistant, tool, developer, functionCall, "ipython":
		return role, nil
	case "human":
		return User, nil
	case "gpt", "chatgpt", "model", "bot":
		return Assistant, nil
	case "observation", "function", "function_response":
		return tool, nil
	default:
		return "", fmt.Errorf("has the unknown role %s\nhint: use system, user, assistant or tool", records.Quote(v.AsString()))
	}
}

func readMessage(v jinja.Value) (m message, err error) {
	roleKey, contentKey := "role", "content"
	if member(v, roleKey).IsUndefined() {
		roleKey, contentKey = "from", "value"
	}
	if m.role, err = readRole(member(v, roleKey)); err != nil {
		return m, err
	}
	for _, key := range v.AsDict().Keys {
		switch value := member(v, key); {
		case key == roleKey, value.IsUndefined():
		case key == contentKey && m.role == functionCall, key == "tool_calls", key == functionCall:
			err = m.readCalls(value)
		case key == contentKey:
			m.parts, err = readContent(value, m.role)
		case key == "weight" || key == "loss_weight":
			m.unlabelled, err = readWeight(value)
		case m.others.IsUndefined():
			m.others = object(key, value)
		default:
			m.others.AsDict().Set(key, value)
		}
		if err != nil {
			return m, err
		}
	}
	if m.parts == nil && m.calls == nil {
		return m, fmt.Errorf("has no %q"+mendHint, contentKey)
	}
	aliasReasoning(m.others)
	return m, nil
}

// aliasReasoning gives a reply's reasoning the names that templates read, as transformers does.
func aliasReasoning(others jinja.Value) {
	for _, key := range []string{"reasoning_content", "thinking", "reasoning"} {
		if reasoning := member(others, key); !reasoning.IsUndefined() {
			if others.AsDict().Set("reasoning_content", reasoning); member(others, "thinking").IsUndefined() {
				others.AsDict().Set("thinking", reasoning)
			}
			return
		}
	}
}

func readWeight(v jinja.Value) (zero bool, err error) {
	switch text := sandbox.JSON(v); text {
	case "0", "0.0", "false":
		return true, nil
	case "1", "1.0", "true":
		return false, nil
	default:
		return false, fmt.Errorf("has the weight %s\nhint: a reply is labelled or not, so give 0 or 1", records.Quote(text))
	}
}

func readContent(v jinja.Value, role string) (parts []string, err error) {
	typed := v.IsList() && (!v.IsTruthy() || member(v.AsList().Get(0), "type").IsString())
	switch {
	case v.IsString():
		return []string{v.AsString()}, nil
	case role == tool && !typed:
		return []string{sandbox.JSON(v)}, nil
	case !typed:
		return nil, errors.New("has content that is neither text nor a list of typed parts" + mendHint)
	}
	for _, part := range v.AsList().Items {
		text := member(part, "text")
		if text.IsUndefined() {
			text = member(part, "value")
		}
		if kind := member(part, "type"); !text.IsString() || !kind.IsString() || !strings.HasSuffix(kind.AsString(), "text") {
			return nil, fmt.Errorf("has a part that is not text: %s\nhint: only parts such as {\"type\": \"text\", \"text\": \"Hi\"} can be stored",
				records.Quote(sandbox.JSON(part)))
		}
		parts = append(parts, text.AsString())
	}
	return parts, nil
}

// readCalls gives each call the form that transformers documents, in which arguments are an object.
func (m *message) readCalls(v jinja.Value) error {
	for _, call := range asList(decoded(v)) {
		if member(call, "function").IsUndefined() {
			call = wrapFunction(call)
		}
		function := member(call, "function")
		if !callName(call).IsString() {
			return fmt.Errorf("has a tool call with no name: %s\nhint: write it as {\"name\": ..., \"arguments\": {...}}", records.Quote(sandbox.JSON(function)))
		}
		arguments := member(function, "arguments")
		if arguments.IsUndefined() {
			arguments = object()
		}
		function.AsDict().Set("arguments", decoded(arguments))
		m.calls, m.spelled = append(m.calls, call), append(m.spelled, arguments)
	}
	return nil
}

func wrapFunction(function jinja.Value) jinja.Value {
	return object("type", jinja.NewString("function"), "function", function)
}

func callName(call jinja.Value) jinja.Value { return member(member(call, "function"), "name") }
