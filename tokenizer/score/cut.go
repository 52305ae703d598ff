package score

import "github.com/tokenfeed/tokenfeed/tokenizer"

// A Cut is a text as one tokenizer divides it.
type Cut struct {
	IDs []uint32 `json:"ids"`
	// Tokens are spelled as the vocabulary spells them.
	Tokens []string `json:"tokens"`
	// Pieces are for people to read, and may be parts of characters. See [tokenizer.Tokenizer.Piece].
	Pieces []string `json:"-"`
}

// CutText divides a text, as a Tally does.
func CutText(t *tokenizer.Tokenizer, text string) (Cut, error) {
	ids, err := t.NewEncoder(false).Append([]uint32{}, []byte(text))
	cut := Cut{ids, make([]string, len(ids)), make([]string, len(ids))}
	for i, id := range ids {
		cut.Tokens[i], _ = t.Token(id)
		cut.Pieces[i], _ = t.Piece(id)
	}
	return cut, err
}
