package store

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/smithy-go/logging"
)

// loadAWSSettings reads the variables and files of the AWS tools.
func loadAWSSettings(ctx context.Context, options ...func(*config.LoadOptions) error) (aws.Config, error) {
	return config.LoadDefaultConfig(ctx, append(options, config.WithLogger(logging.Nop{}))...)
}

// The values of addressing_style: the bucket's name goes in the path or in the host, or that is left to us.
const (
	pathStyle    = "path"
	virtualStyle = "virtual"
	autoStyle    = "auto"
)

// addressingStyle reads a setting of the AWS CLI and boto3, which Amazon's Go client passes over:
//
//	[profile name]
//	s3 =
//	    addressing_style = virtual
func addressingStyle() (string, error) {
	environment, err := config.NewEnvConfig()
	if err != nil {
		return "", err
	}
	path := cmp.Or(environment.SharedConfigFile, config.DefaultSharedConfigFilename())
	text, _ := os.ReadFile(path) // there need be no such file
	profile := cmp.Or(environment.SharedConfigProfile, config.DefaultSharedConfigProfile)
	style := cmp.Or(s3Setting(string(text), profile, "addressing_style"), autoStyle)
	if style != pathStyle && style != virtualStyle && style != autoStyle {
		return "", problem{fmt.Errorf("addressing_style is %q in %s", style, path), "set it to path, virtual or auto"}
	}
	return style, nil
}

// s3Setting returns a value from a profile's "s3" block, or "". It passes over every other line,
// where an INI library would refuse files that the AWS tools take.
func s3Setting(text, profile, name string) (setting string) {
	var inProfile, inBlock bool
	var blockIndent int
	for line := range strings.Lines(text) {
		indent := len(line) - len(strings.TrimLeft(line, " \t"))
		line = strings.TrimSpace(line)
		key, value, _ := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case line[0] == '[':
			header, _, _ := strings.Cut(line[1:], "]")
			header = strings.TrimSpace(header)
			named, ok := strings.CutPrefix(header, "profile ")
			inProfile = (ok || header == "default") && strings.Trim(named, ` "'`) == profile
			inBlock = false
		case !inBlock || indent <= blockIndent:
			inBlock, blockIndent = inProfile && key == "s3", indent
		case key == name:
			value, _, _ = strings.Cut(value, "#")
			setting = strings.TrimSpace(value)
		}
	}
	return setting
}

// requesterPays reads the variable of GDAL and of Arrow's object_store. The AWS tools have only a flag.
func requesterPays() (bool, error) {
	value := os.Getenv("AWS_REQUEST_PAYER")
	switch strings.ToLower(value) {
	case "requester", "true", "1":
		return true, nil
	case "", "false", "0":
		return false, nil
	}
	return false, problem{
		fmt.Errorf("AWS_REQUEST_PAYER is %q", value),
		`set it to "requester" to pay for requests and downloads, or unset it`,
	}
}
