"""The paper's model in plain transformers, as it is usually written: label attention through a context tensor."""

import torch
from torch import nn
from transformers import AutoModel, AutoTokenizer


class Baseline(nn.Module):
    def __init__(self, encoder, codes, device, *, padding, mixed):
        super().__init__()
        self.tokenizer, self.encoder = AutoTokenizer.from_pretrained(encoder), AutoModel.from_pretrained(encoder)
        self.encoder.get_input_embeddings().requires_grad_(False)  # as on our side, where it is the default
        width = self.encoder.config.hidden_size
        self.queries, self.output = nn.Linear(width, len(codes), bias=False), nn.Linear(width, len(codes))
        self.columns = {code: column for column, code in enumerate(codes)}
        self.device, self.padding, self.mixed = device, padding, mixed
        self.to(device)
        self.optimizer = torch.optim.AdamW([each for each in self.parameters() if each.requires_grad], 5e-5, fused=True)

    def forward(self, texts):
        given = self.tokenizer(texts, padding=self.padding, truncation=True, max_length=512, return_tensors="pt")
        given = given.to(self.device)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed):
            words = torch.tanh(self.encoder(**given).last_hidden_state)
            affinities = self.queries(words).masked_fill(given["attention_mask"][..., None] == 0, -1e4)
            contexts = torch.softmax(affinities, dim=1).mT @ words
            return (contexts * self.output.weight).sum(2).float() + self.output.bias

    def step(self, notes):
        self.train()
        truth = torch.zeros(len(notes), len(self.columns))
        for row, note in enumerate(notes):
            truth[row, [self.columns[code] for code in note.codes]] = 1
        logits = self([note.text for note in notes])
        nn.functional.binary_cross_entropy_with_logits(logits, truth.to(self.device)).backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    @torch.no_grad()
    def code(self, notes):
        self.eval()
        return (self([note.text for note in notes]) >= 0).nonzero().tolist()
