"""Converts a BERT encoder or cross-encoder to GGUF: bert_to_gguf.py MODEL_FOLDER OUTPUT_FILE."""

import json
import sys
from pathlib import Path

import gguf
from safetensors.numpy import load_file

folder, output = Path(sys.argv[1]), sys.argv[2]
config = json.loads((folder / "config.json").read_text())
tensors = load_file(folder / "model.safetensors")
is_reranker = "classifier.weight" in tensors

writer = gguf.GGUFWriter(output, "bert")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(config["num_attention_heads"])
writer.add_layer_norm_eps(config["layer_norm_eps"])
writer.add_causal_attention(False)
writer.add_pooling_type(gguf.PoolingType.RANK if is_reranker else gguf.PoolingType.MEAN)

vocabulary = json.loads((folder / "tokenizer.json").read_text())["model"]["vocab"]
pieces = sorted(vocabulary, key=vocabulary.get)


def is_special(piece):
    return len(piece) > 2 and piece[0] == "[" and piece[-1] == "]"


def spelling(piece):
    """WordPiece marks the rest of a word, and llama.cpp its start."""
    if is_special(piece):
        return piece
    return piece[2:] if piece.startswith("##") else "\u2581" + piece


writer.add_tokenizer_model("bert")
writer.add_token_list([spelling(piece) for piece in pieces])
kinds = gguf.TokenType
writer.add_token_types([kinds.CONTROL if is_special(piece) else kinds.NORMAL for piece in pieces])
writer.add_token_type_count(config["type_vocab_size"])
writer.add_bos_token_id(vocabulary["[CLS]"])
writer.add_eos_token_id(vocabulary["[SEP]"])
writer.add_sep_token_id(vocabulary["[SEP]"])
writer.add_unk_token_id(vocabulary["[UNK]"])
writer.add_pad_token_id(vocabulary["[PAD]"])

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.BERT, config["num_hidden_layers"])
heads = {"pooler.dense": "cls", "classifier": "cls.output"} if is_reranker else {}
for name, tensor in tensors.items():
    layer, kind = name.removeprefix("bert.").rsplit(".", 1)
    target = heads.get(layer) or (None if layer == "pooler.dense" else names.get_name(layer))
    if target is not None and kind in ("weight", "bias"):
        writer.add_tensor(f"{target}.{kind}", tensor)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
