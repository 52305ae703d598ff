package corpus

import "github.com/tokenfeed/tokenfeed/shards/format"

// Objective holds the options for examples other than documents and their classes.
type Objective struct {
	// Messages is a field of conversations.
	Messages string `json:"messages,omitempty"`
	// MessageNames gives the usual name for each of a file's own, as "speaker=role" or "customer=user".
	MessageNames []string `json:"message_names,omitempty"`
	// These are each a field or a template. A field may hold messages.
	Prompt     string `json:"prompt,omitempty"`
	Completion string `json:"completion,omitempty"`
	Chosen     string `json:"chosen,omitempty"`
	Rejected   string `json:"rejected,omitempty"`
	// System and Tools go with a chat template. Each is a field, or "none".
	System string `json:"system,omitempty"`
	Tools  string `json:"tools,omitempty"`
	// Plain says that prompts and replies are joined with no chat template. A build sets it.
	Plain bool `json:"plain,omitempty"`
	// ChatDate is filled in if the template asks for the date.
	ChatDate      string   `json:"chat_date,omitempty"`
	ChatVariables []string `json:"chat_variables,omitempty"`
	// LeaveOut names the parts of conversations to go without, which are otherwise used or refused.
	LeaveOut []string `json:"leave_out,omitempty"`

	// Target is a field or a template, which an encoder-decoder makes of the text.
	Target string `json:"target,omitempty"`

	// Texts are an embedding model's. Each is a field or a template, perhaps after "NAME=".
	Texts []string `json:"texts,omitempty"`

	// Words and Tags are fields of lists that have one length.
	Words string `json:"words,omitempty"`
	Tags  string `json:"tags,omitempty"`
}

// IsDialogue reports whether examples are conversations, or prompts with replies.
func (o *Objective) IsDialogue() bool {
	return o.Messages+o.Prompt+o.Completion+o.Chosen+o.Rejected != ""
}

// ImpliedTask returns the task that the columns call for, or "".
func (r *Recipe) ImpliedTask() string {
	switch {
	case r.Texts != nil:
		return format.TaskEmbed
	case r.Chosen+r.Rejected != "":
		return format.TaskPreference
	case r.IsDialogue() && r.Label != "":
		return format.TaskUnpaired
	case r.IsDialogue():
		return format.TaskLM
	case r.Target != "":
		return format.TaskSeq2Seq
	case r.Tags != "":
		return format.TaskTags
	default:
		return ""
	}
}
