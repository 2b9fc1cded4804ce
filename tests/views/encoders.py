"""Speech encoders that need no download."""

import torch
import transformers as hf


def write_tiny_encoders(root):
    """Folders with a tiny, untrained model of each family."""
    torch.manual_seed(0)
    whisper = hf.WhisperConfig(
        d_model=16,
        encoder_layers=2,
        decoder_layers=1,
        encoder_attention_heads=2,
        decoder_attention_heads=2,
        encoder_ffn_dim=16,
        decoder_ffn_dim=16,
    )
    sizes = {
        "hidden_size": 16,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "intermediate_size": 16,
        "conv_dim": [8] * 7,
    }
    raw = hf.Wav2Vec2FeatureExtractor()
    for name, parts in {
        "whisper": (hf.WhisperForConditionalGeneration(whisper), hf.WhisperFeatureExtractor()),
        "wav2vec2": (hf.Wav2Vec2ForCTC(hf.Wav2Vec2Config(**sizes)), raw),
        "hubert": (hf.HubertModel(hf.HubertConfig(**sizes)), raw),
        "wavlm": (hf.WavLMModel(hf.WavLMConfig(**sizes)), raw),
    }.items():
        for part in parts:
            part.save_pretrained(root / name)
    return root
