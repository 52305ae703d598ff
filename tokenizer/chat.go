package tokenizer

import (
	"encoding/json"
	"maps"
)

type namedTemplate struct {
	Name     string `json:"name"`
	Template string `json:"template"`
}

// gatherChatTemplates moves a pair of templates from their files to the config, where transformers
// reads them too, so that the tokenizer's files need no folder.
func (t *Tokenizer) gatherChatTemplates() {
	if tools, ok := t.files[toolTemplateFile]; ok {
		t.config.fields["chat_template"], _ = json.Marshal([]namedTemplate{{"default", string(t.files[chatTemplateFile])}, {"tool_use", string(tools)}})
		t.files = maps.Clone(t.files)
		delete(t.files, chatTemplateFile)
	}
}

// ChatTemplate returns the Jinja template for conversations, or "", and the one
// for those with tools if that is another.
func (t *Tokenizer) ChatTemplate() (source, toolSource string) {
	if file, ok := t.files[chatTemplateFile]; ok {
		return string(file), ""
	}
	stored := t.config.fields["chat_template"]
	var named []namedTemplate
	if json.Unmarshal(stored, &source) == nil || json.Unmarshal(stored, &named) != nil {
		return source, ""
	}
	byName := map[string]string{}
	for _, entry := range named {
		byName[entry.Name] = entry.Template
	}
	return byName["default"], byName["tool_use"]
}

// WithChatTemplate returns a copy of t with another chat template, which its files then hold.
func (t *Tokenizer) WithChatTemplate(source string) *Tokenizer {
	changed, config := *t, *t.config
	changed.files, changed.config, config.fields = maps.Clone(t.files), &config, maps.Clone(config.fields)
	changed.files[chatTemplateFile] = []byte(source)
	delete(config.fields, "chat_template")
	return &changed
}
