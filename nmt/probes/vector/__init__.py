"""What can be read from a sentence's vector (Adi et al. 2017).

`sentences` chooses the text, `readout` fits linear probes on one part of it, and `questions` tests them on the other.
`measure` does that for each encoder and its controls.
"""
