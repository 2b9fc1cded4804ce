defaults: [utterances, _self_]
_target_: speaker_folders.SpeakerFolders
