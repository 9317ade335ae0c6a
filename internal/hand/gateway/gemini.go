package gateway

import (
	"bytes"
	"net/http"
	"slices"
)

// geminiOutput is the cap of a request that has none. It covers thinking too.
const geminiOutput = 65536

func geminiDialect() *dialect {
	return &dialect{
		api: Gemini, urlVariable: "GOOGLE_GEMINI_BASE_URL", defaultURL: "https://generativelanguage.googleapis.com",
		keys:    []headerValue{{"GEMINI_API_KEY", "X-Goog-Api-Key", ""}},
		headers: []string{"X-Goog-Api-Client"},
		// Google reads other parameters as members of the request, or as a mask that can leave out the usage.
		query:  []string{"alt", "pageSize", "pageToken"},
		routes: geminiRoutes,
	}
}

func geminiRoutes() (routes []route) {
	generate := closed(geminiMembers())
	count := geminiMembers()
	count["generateContentRequest"] = generate
	metered := &format{planGemini, capGemini, geminiTells, readGemini}
	for _, version := range []string{"/v1beta", "/v1", "/v1alpha"} {
		routes = append(routes,
			route{http.MethodPost, version + "/models/*:generateContent", generate, metered},
			route{http.MethodPost, version + "/models/*:streamGenerateContent", generate, metered},
			route{http.MethodPost, version + "/models/*:countTokens", closed(count), nil},
			route{http.MethodGet, version + "/models", nil, nil},
			route{http.MethodGet, version + "/models/*", nil, nil},
		)
	}
	return routes
}

func geminiMembers() members {
	var part rule
	parts := each(func(r *request) error { return part(r) })
	part = closed(members{
		"fileData":         never(fetches),
		"inlineData":       inline(open(members{"mimeType": mark("media type", anything), "data": mark("media data", anything)})),
		"functionResponse": open(members{"parts": parts}),
	}.with(`text thought thoughtSignature functionCall executableCode codeExecutionResult partMetadata mediaResolution
		mediaProcessing videoMetadata audioMetadata imageMetadata documentMetadata spreadsheetMetadata`))
	content := closed(members{"parts": parts}.with("role"))

	return members{
		"model":             mark("model", anything),
		"contents":          each(content),
		"systemInstruction": content,
		"tools":             each(closed(members{}.with("functionDeclarations computerUse"))),
		"generationConfig": mark("generationConfig", open(members{
			"maxOutputTokens": mark("maxOutputTokens", anything),
			"candidateCount":  only(several, "1"),
		})),
		"serviceTier":   oneOf("unspecified standard flex"),
		"cachedContent": never(stored),
	}.with("toolConfig safetySettings labels store")
}

func planGemini(r *request) error { return r.askOutput(geminiOutput, "maxOutputTokens") }

func capGemini(r *request, granted int64) { r.setCount("generationConfig", "maxOutputTokens", granted) }

// geminiTells passes over the running counts, which every chunk has.
func geminiTells(t *tally, event []byte) bool {
	return t.ended || bytes.Contains(event, []byte(`Reason"`))
}

func readGemini(t *tally, event []byte) {
	type candidate struct {
		FinishReason string `json:"finishReason"`
	}
	var e struct {
		Candidates []candidate `json:"candidates"`
		Feedback   struct {
			BlockReason string `json:"blockReason"`
		} `json:"promptFeedback"`
		Usage struct {
			Prompt     tokens `json:"promptTokenCount"`
			ToolPrompt tokens `json:"toolUsePromptTokenCount"`
			Cached     tokens `json:"cachedContentTokenCount"`
			Total      tokens `json:"totalTokenCount"`
		} `json:"usageMetadata"`
	}
	if !decode(event, &e) {
		return
	}
	t.ended = t.ended || e.Feedback.BlockReason != "" || slices.ContainsFunc(e.Candidates, func(c candidate) bool { return c.FinishReason != "" })
	if u := e.Usage; u.Total > 0 {
		input := int64(u.Prompt) + int64(u.ToolPrompt)
		t.used, t.final = Usage{Input: input, CacheRead: int64(u.Cached), Output: max(0, int64(u.Total)-input)}, t.ended
	}
}
