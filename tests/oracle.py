"""The papers' equations again, one sentence at a time, in NumPy float64. Shares only the weights with the product."""

import math

import numpy as np

BOS, EOS = 2, 3


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x - x.max()) / np.exp(x - x.max()).sum()


class Oracle:
    def __init__(self, model):
        self.w = {name: value.detach().double().numpy() for name, value in model.state_dict().items()}
        self.s = model.settings

    def affine(self, name, x):
        return self.w[f"{name}.weight"] @ x + self.w.get(f"{name}.bias", 0)

    def embed(self, side, token):
        scale = math.sqrt(self.s.embedding_size) if self.s.scale_embeddings else 1
        return self.w[f"{side}_embedding"][token] * scale

    def norm(self, name, x):
        if not self.s.layer_norm:
            return x
        return (x - x.mean()) / math.sqrt(x.var() + 1e-5) * self.w[f"{name}.weight"] + self.w[f"{name}.bias"]

    def cell(self, name, x, state, fed=None):
        a = self.affine(f"{name}.input", x) + (0 if fed is None else self.affine(f"{name}.feed", fed))
        h = state[0]
        if self.s.cell == "linear":
            candidate, gate = np.split(a, 2)
            return [sigmoid(gate) * h + (1 - sigmoid(gate)) * candidate]
        b = self.affine(f"{name}.state", h)
        if self.s.cell == "elman":
            return [np.tanh(a + b)]
        if self.s.cell == "gru":
            (ar, az, an), (br, bz, bn) = np.split(a, 3), np.split(b, 3)
            z = sigmoid(az + bz)
            return [(1 - z) * np.tanh(an + sigmoid(ar + br) * bn) + z * h]
        i, f, g, o = np.split(a + b, 4)
        c = sigmoid(f) * state[1] + sigmoid(i) * np.tanh(g)
        return [sigmoid(o) * np.tanh(c), c]

    def encode(self, source):
        s = self.s
        stream = inputs = [self.embed("source", token) for token in source]
        directions = 2 if s.bidirectional else 1
        finals = []
        for layer in range(s.layers):
            outputs, ends = [[] for _ in source], []
            for direction in range(directions):
                order = list(range(len(source)))[:: -1 if s.reverse_source else 1][:: -1 if direction else 1]
                state = [np.zeros(s.memory_size // directions)] * 2
                for j in order:
                    state = self.cell(f"encoder.cells.{layer * directions + direction}", inputs[j], state)
                    outputs[j].append(state[0])
                ends.append(state)
            finals.append(ends)
            outputs = [np.concatenate(both) for both in outputs]
            adding = s.residual and len(stream[0]) == len(outputs[0]) and (layer or s.residual_embeddings)
            stream = [x + h for x, h in zip(stream, outputs, strict=True)] if adding else outputs
            if layer + 1 < s.layers or s.attention != "none":
                inputs = [self.norm(f"encoder.norms.{layer}", x) for x in stream]
        return np.array(inputs), finals

    def scores(self, query, states, word):
        name = "decoder.attention.score"
        kind = self.s.score or ("concat" if self.s.attention == "bahdanau" else "general")
        if kind == "dot":
            return states @ query
        if kind == "general":
            return np.array([query @ self.affine(f"{name}.key", h) for h in states])
        if kind == "location":
            logits = self.affine(f"{name}.positions", query)
            return np.array([logits[min(j, len(logits) - 1)] for j in range(len(states))])
        inner = self.affine(f"{name}.query", query)
        if self.s.attention == "bahdanau" and self.s.query_sees_word:
            inner = inner + self.affine("decoder.word_query", word)
        return np.array([self.w[f"{name}.vector"] @ np.tanh(inner + self.affine(f"{name}.key", h)) for h in states])

    def weights(self, query, states, word, t):
        scores, length, radius = self.scores(query, states, word), len(states), self.s.window
        if "local" not in self.s.attention:
            return softmax(scores)
        p = min(t, length - 1)
        if self.s.attention == "luong-local-p":
            name = "decoder.attention.window"
            p = length * sigmoid(self.w[f"{name}.vector"] @ np.tanh(self.affine(f"{name}.hidden", query)))
        inside = np.arange(max(0, math.floor(p) - radius), min(length - 1, math.floor(p) + radius) + 1)
        weights = np.zeros(length)
        weights[inside] = softmax(scores[inside])
        if self.s.attention == "luong-local-p":
            weights[inside] *= np.exp(-((inside - p) ** 2) / (2 * (radius / 2) ** 2))
        return weights

    def attend(self, query, states, word, t):
        """The weights, and the context."""
        weights = self.weights(query, states, word, t)
        return weights, weights @ states

    def stack(self, word, fed, layers):
        layers[0] = self.cell("decoder.cells.0", word, layers[0], fed)
        top = layers[0][0]
        for n in range(1, len(layers)):
            layers[n] = self.cell(f"decoder.cells.{n}", self.norm(f"decoder.norms.{n - 1}", top), layers[n])
            top = layers[n][0] + (top if self.s.residual else 0)
        return top

    def run(self, source, target):
        """The log-probabilities (T, V) and the attention (T, S) at each target position, end marks included."""
        s = self.s
        states, finals = self.encode([*source, EOS])
        parts = 2 if s.cell == "lstm" else 1
        layers = []
        for n, ends in enumerate(finals):
            ends = ends[1:] if s.start_from == "backward" else ends
            joined = [np.concatenate([end[part] for end in ends]) for part in range(parts)]
            layers.append([np.tanh(self.affine(f"decoder.bridges.{n * parts + k}", x)) for k, x in enumerate(joined)])
        output, rows, attention = np.zeros(s.embedding_size), [], []
        for t, token in enumerate([BOS, *target]):
            word = self.embed("target", token)
            if s.attention.startswith("luong"):
                top = self.stack(word, output if s.input_feeding else None, layers)
                weights, context = self.attend(top, states, word, t)
                attention.append(weights)
                output = np.tanh(self.affine("decoder.combine", np.concatenate([context, top])))
            else:
                context = None
                if s.attention == "bahdanau":
                    weights, context = self.attend(layers[-1][0], states, word, t)
                    attention.append(weights)
                elif s.feed_summary:
                    context = self.norm("decoder.summary_norm", np.concatenate([end[0] for end in finals[-1]]))
                top = self.norm("decoder.top_norm", self.stack(word, context, layers))
                output = self.affine("decoder.readout", np.concatenate([top, word, [] if context is None else context]))
                if s.readout != "linear":
                    output = np.tanh(output) if s.readout == "tanh" else np.maximum(output[0::2], output[1::2])
            rows.append(np.log(softmax(self.affine("output", self.norm("norm", output)))))
        return np.array(rows), np.array(attention)
